package flows;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.Recoverable;
import com.rabbitmq.client.RecoveryListener;
import java.io.IOException;
import java.util.concurrent.CountDownLatch;

/** The client's own recovery of a connection, with its channel, queues, bindings and consumers. */
final class Recovery {
    private static final CountDownLatch recovered = new CountDownLatch(1);
    private static int doomedPort;
    private static Connection connection;
    private static Channel channel;
    private static Inbox durable;
    private static Inbox temporary;
    private static Inbox exclusive;

    /** Consumes from three kinds of queue through the node at a port, and leaves one message unacknowledged. */
    static void subscribeThrough(int port) throws Exception {
        doomedPort = port;
        while ((connection = Broker.connectToAny()).getPort() != port) { // The client shuffles its addresses.
            connection.close();
        }
        ((Recoverable) connection).addRecoveryListener(new RecoveryListener() {
            @Override
            public void handleRecoveryStarted(Recoverable recoverable) {}

            @Override
            public void handleRecovery(Recoverable recoverable) {
                recovered.countDown();
            }
        });
        channel = connection.createChannel();
        channel.confirmSelect();
        channel.exchangeDeclare("alerts", BuiltinExchangeType.FANOUT);
        durable = Inbox.manualAck(channel, bind(channel.queueDeclare("alerts-kept", true, false, false, null).getQueue()));
        temporary = Inbox.autoAck(channel, bind(channel.queueDeclare().getQueue()));
        exclusive = Inbox.autoAck(channel, bind(channel.queueDeclare("alerts-mine", false, true, false, null).getQueue()));
        alert("before");
    }

    static void recover() throws Exception {
        assertTrue(recovered.await(Broker.PATIENCE_SECONDS, SECONDS), "the connection did not recover");
        assertNotEquals(doomedPort, connection.getPort());
        var unacknowledged = durable.expect("before");
        assertTrue(unacknowledged.getEnvelope().isRedeliver());
        durable.ack(unacknowledged);
        alert("after");
        connection.close();
    }

    private static String bind(String queue) throws IOException {
        channel.queueBind(queue, "alerts", "");
        return queue;
    }

    private static void alert(String body) throws Exception {
        Broker.publish(channel, "alerts", "", body);
        channel.waitForConfirmsOrDie(SECONDS.toMillis(Broker.PATIENCE_SECONDS));
        durable.expect(body);
        temporary.expect(body);
        exclusive.expect(body);
    }
}
