package flows;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;

/** Durable queues and persistent messages. */
final class Durability {
    private static final int MESSAGES = 100;

    static void publishPersistent() throws Exception {
        try (var connection = Broker.connect(0); var channel = connection.createChannel()) {
            channel.queueDeclare("ledger", true, false, false, null);
            Broker.send(channel, "ledger", Broker.numbers(MESSAGES));
        }
    }

    static void findPersistent() throws Exception {
        try (var connection = Broker.connect(1); var channel = connection.createChannel()) {
            assertEquals(MESSAGES, channel.messageCount("ledger"));
            Inbox.autoAck(channel, "ledger").expect(Broker.numbers(MESSAGES));
        }
    }

    static void redeclare() throws Exception {
        try (var connection = Broker.connect(0)) {
            var channel = connection.createChannel();
            channel.queueDeclare("fleeting", false, false, false, null);
            var refusal = assertThrows(IOException.class, () -> channel.queueDeclare("fleeting", true, false, false, null));
            var close = (AMQP.Channel.Close) ((ShutdownSignalException) refusal.getCause()).getReason();
            assertEquals(AMQP.PRECONDITION_FAILED, close.getReplyCode());
            assertTrue(close.getReplyText().matches("PRECONDITION_FAILED - .*durable.*"), close.getReplyText());
            assertFalse(channel.isOpen());
            assertEquals("fleeting", connection.createChannel().queueDeclare("fleeting", false, false, false, null).getQueue());
        }
    }
}
