package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.rabbitmq.client.AuthenticationFailureException;
import com.rabbitmq.client.ConnectionFactory;

/** Logging in, and a first message. */
final class Basics {
    static void version(String expected) {
        assertEquals(expected, new ConnectionFactory().getClientProperties().get("version").toString());
    }

    static void wrongPassword() throws Exception {
        var factory = Broker.factory(0);
        factory.setPassword("mistyped");
        assertThrows(AuthenticationFailureException.class, factory::newConnection);
    }

    static void helloWorld() throws Exception {
        try (var sender = Broker.connect(0); var channel = sender.createChannel()) {
            channel.queueDeclare("greetings", false, false, false, null);
            channel.basicPublish("", "greetings", null, "Grüß dich, 世界".getBytes(UTF_8));
        }
        try (var receiver = Broker.connect(1); var channel = receiver.createChannel()) {
            assertEquals(1, channel.queueDeclare("greetings", false, false, false, null).getMessageCount());
            var delivery = Inbox.autoAck(channel, "greetings").expect("Grüß dich, 世界");
            assertEquals("greetings", delivery.getEnvelope().getRoutingKey());
        }
    }
}
