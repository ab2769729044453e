package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Delivery;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** A consumer whose deliveries a flow takes one by one. */
final class Inbox {
    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
    private final Channel channel;

    private Inbox(Channel channel, String queue, boolean autoAck) throws IOException {
        this.channel = channel;
        channel.basicConsume(queue, autoAck, (tag, delivery) -> deliveries.add(delivery), tag -> {});
    }

    static Inbox autoAck(Channel channel, String queue) throws IOException {
        return new Inbox(channel, queue, true);
    }

    static Inbox manualAck(Channel channel, String queue) throws IOException {
        return new Inbox(channel, queue, false);
    }

    /** Takes the next delivery, which must have this body. */
    Delivery expect(String body) throws InterruptedException {
        Delivery delivery = deliveries.poll(Broker.PATIENCE_SECONDS, SECONDS);
        assertNotNull(delivery, () -> "nothing came in place of " + body);
        assertEquals(body, new String(delivery.getBody(), UTF_8));
        return delivery;
    }

    void expect(List<String> bodies) throws InterruptedException {
        for (String body : bodies) {
            expect(body);
        }
    }

    void ack(Delivery delivery) throws IOException {
        channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
    }
}
