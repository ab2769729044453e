package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.QueueingConsumer;

/** A first message, as programs were written for the 3.x client. */
public final class HelloWorld {
    public static void main(String[] args) throws Exception {
        String[] nodes = System.getenv("AMQP_URLS").split(",");

        Channel sender = open(nodes[0]);
        try {
            sender.basicPublish("", "greetings", null, "good morning".getBytes(UTF_8));
        } finally {
            sender.getConnection().close();
        }

        Channel receiver = open(nodes[1]);
        try {
            QueueingConsumer consumer = new QueueingConsumer(receiver);
            receiver.basicConsume("greetings", true, consumer);
            QueueingConsumer.Delivery delivery = consumer.nextDelivery(30_000);
            assertNotNull(delivery, "nothing came");
            assertEquals("good morning", new String(delivery.getBody(), UTF_8));
        } finally {
            receiver.getConnection().close();
        }
    }

    private static Channel open(String url) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(url);
        Channel channel = factory.newConnection().createChannel();
        channel.queueDeclare("greetings", false, false, false, null);
        return channel;
    }
}
