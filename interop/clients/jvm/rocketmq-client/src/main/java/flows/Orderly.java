package flows;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.MessageExt;

/** Orderly consumers, which lock their queues. */
final class Orderly {
    private static final int KEYS = 8, STEPS = 20;

    /** A queue is locked against other members, and each key stays in order when its queue changes hands. */
    @SuppressWarnings("deprecation")
    static void handOver(Flow flow) throws Exception {
        var queues = flow.createTopic(4);
        var handled = new CopyOnWriteArrayList<String>();
        var first = start(flow.consumer(flow.topic), message -> handled.add(Flow.text(message)));
        sendSteps(flow, 0, STEPS / 2);
        Flow.await("half is handled", () -> handled.size() >= KEYS * STEPS / 2);

        var second = start(flow.consumer(flow.topic), message -> handled.add(Flow.text(message)));
        Flow.await("each member has two queues", () -> Inbox.share(first, flow.topic) == 2 && Inbox.share(second, flow.topic) == 2);
        var firsts = first.getDefaultMQPushConsumerImpl().getRebalanceImpl();
        var seconds = second.getDefaultMQPushConsumerImpl().getRebalanceImpl();
        for (var queue : queues) {
            boolean held = firsts.getProcessQueueTable().containsKey(queue);
            assertTrue((held ? firsts : seconds).lock(queue), "the holder renews its lock");
            assertFalse((held ? seconds : firsts).lock(queue), "another member takes the lock");
        }

        sendSteps(flow, STEPS / 2, STEPS);
        Flow.await("all is handled", () -> handled.stream().distinct().count() == KEYS * STEPS);
        for (int key = 0; key < KEYS; key++) {
            String prefix = key + ":";
            assertEquals(Flow.numbered(prefix, STEPS), handled.stream().filter(body -> body.startsWith(prefix)).distinct().toList());
        }
    }

    private static void sendSteps(Flow flow, int from, int to) throws Exception {
        for (int step = from; step < to; step++) {
            for (int key = 0; key < KEYS; key++) {
                Flow.stored(flow.producer().send(flow.message(key + ":" + step), new SelectMessageQueueByHash(), key));
            }
        }
    }

    /** A failing message holds up its queue until the consumer gives up on it, and is then a dead letter. */
    static void retries(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(List.of("poison", "next"));
        var tried = new CopyOnWriteArrayList<String>();
        var consumer = flow.consumer(flow.topic);
        consumer.setMaxReconsumeTimes(2);
        start(consumer, message -> tried.add(Flow.text(message)) && !Flow.text(message).equals("poison"));
        Flow.await("the queue has moved on", () -> tried.contains("next"));
        assertEquals(List.of("poison", "poison", "poison", "next"), tried);
        Retries.deadLetterInbox(flow).expect("poison");
    }

    private static DefaultMQPushConsumer start(DefaultMQPushConsumer consumer, Predicate<MessageExt> succeeds) throws Exception {
        consumer.setConsumeThreadMin(4);
        consumer.registerMessageListener((MessageListenerOrderly) (batch, context) ->
                succeeds.test(batch.get(0)) ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        consumer.start();
        return consumer;
    }
}
