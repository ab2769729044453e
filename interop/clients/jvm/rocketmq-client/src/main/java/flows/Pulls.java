package flows;

import static flows.Flow.numbered;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.common.message.MessageExt;

/** Lite pull consumers. */
final class Pulls {
    static void subscribe(Flow flow) throws Exception {
        flow.createTopic(4);
        flow.send(numbered("m", 10));
        var consumer = flow.puller(flow.topic);
        consumer.subscribe(flow.topic, "*");
        consumer.start();
        assertEquals(numbered("m", 10), poll(consumer, 10).stream().map(Flow::text).sorted().toList());
        flow.send(flow.message("while it waits"));
        assertEquals("while it waits", Flow.text(poll(consumer, 1).get(0)));
    }

    /** Finds a queue's ends and a time's offset, and reads from there. */
    @SuppressWarnings("deprecation")
    static void seek(Flow flow) throws Exception {
        var queue = flow.createTopic(1).get(0);
        assertEquals(0, flow.producer().maxOffset(queue));
        flow.send(numbered("early", 5));
        Thread.sleep(50); // So that no early message shares a time with a late one.
        flow.send(numbered("late", 5));
        var consumer = flow.puller(flow.topic);
        consumer.setAutoCommit(false);
        consumer.start();
        consumer.assign(List.of(queue));
        List<MessageExt> all = poll(consumer, 10);
        assertEquals(0, flow.producer().minOffset(queue));
        assertEquals(10, flow.producer().maxOffset(queue));
        assertEquals(all.get(0).getStoreTimestamp(), flow.producer().earliestMsgStoreTime(queue));
        assertEquals(5, consumer.offsetForTimestamp(queue, all.get(5).getStoreTimestamp() - 1));

        consumer.seek(queue, 5);
        assertEquals(numbered("late", 5), poll(consumer, 5).stream().map(Flow::text).toList());
    }

    private static List<MessageExt> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
        var messages = new ArrayList<MessageExt>();
        Flow.await(count + " messages are pulled", () -> {
            messages.addAll(consumer.poll(1000));
            return messages.size() >= count;
        });
        return messages;
    }
}
