package flows;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;

/** A running push consumer, whose messages a flow takes one by one. */
final class Inbox {
    final DefaultMQPushConsumer consumer;
    private final BlockingQueue<MessageExt> messages = new LinkedBlockingQueue<>();

    Inbox(DefaultMQPushConsumer consumer) throws MQClientException {
        this(consumer, (batch, context) -> ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
    }

    Inbox(DefaultMQPushConsumer consumer, MessageListenerConcurrently verdict) throws MQClientException {
        this.consumer = consumer;
        consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> {
            messages.addAll(batch);
            return verdict.consumeMessage(batch, context);
        });
        consumer.start();
    }

    MessageExt next(String wanted) throws InterruptedException {
        MessageExt message = messages.poll(Flow.PATIENCE_MILLIS, MILLISECONDS);
        assertNotNull(message, () -> "nothing came in place of " + wanted);
        return message;
    }

    /** Takes the next message, which must have this body. */
    MessageExt expect(String body) throws InterruptedException {
        MessageExt message = next(body);
        assertEquals(body, Flow.text(message));
        return message;
    }

    void expect(List<String> bodies) throws InterruptedException {
        for (String body : bodies) {
            expect(body);
        }
    }

    List<MessageExt> expectInAnyOrder(List<String> bodies) throws InterruptedException {
        var taken = new ArrayList<MessageExt>();
        while (taken.size() < bodies.size()) {
            taken.add(next("message " + (taken.size() + 1) + " of " + bodies.size()));
        }
        assertEquals(bodies.stream().sorted().toList(), taken.stream().map(Flow::text).sorted().toList());
        return taken;
    }

    /** Counts the queues of a topic that the consumer has taken on. */
    static long share(DefaultMQPushConsumer consumer, String topic) {
        @SuppressWarnings("deprecation")
        var queues = consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet();
        return queues.stream().filter(queue -> queue.getTopic().equals(topic)).count();
    }

    /** Returns the time at which a message reached its listener, as the client notes it. */
    static long arrival(MessageExt message) {
        return Long.parseLong(message.getProperty("CONSUME_START_TIME"));
    }
}
