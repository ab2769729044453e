package flows;

import static flows.Flow.numbered;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.store.ReadOffsetType;
import org.apache.rocketmq.client.consumer.store.RemoteBrokerOffsetStore;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;

/** Push consumers: how they share a topic, and where they start. */
final class Groups {
    /** A client that is told nothing rebalances 20 s after it last did, so this much sooner is the broker's doing. */
    private static final long PROMPT_MILLIS = 12_000;

    /** Each group gets every message, and carries on where it stopped. */
    static void groups(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(numbered("early", 10));
        Inbox billing = new Inbox(flow.consumer("billing"));
        billing.expect(numbered("early", 10));
        stop(flow, billing.consumer, 10);

        flow.send(numbered("late", 10));
        new Inbox(flow.consumer("billing")).expect(numbered("late", 10));
        Inbox shipping = new Inbox(flow.consumer("shipping"));
        shipping.expect(numbered("early", 10));
        shipping.expect(numbered("late", 10));
    }

    /** Stops the consumer of a topic with one queue once the broker has its offset, which the client sends one-way every 5 s. */
    static void stop(Flow flow, DefaultMQPushConsumer consumer, long offset) throws Exception {
        var queue = flow.queues(flow.topic).get(0);
        var stored = new RemoteBrokerOffsetStore(flow.internals(), consumer.getConsumerGroup());
        Flow.await("the broker has the offset " + offset, () -> stored.readOffset(queue, ReadOffsetType.READ_FROM_STORE) == offset);
        consumer.shutdown();
    }

    static void rebalance(Flow flow) throws Exception {
        var queues = flow.createTopic(4);
        Inbox first = flow.inbox();
        awaitShares(flow, first);

        Inbox second = flow.inbox();
        awaitShares(flow, first, second);
        for (var queue : queues) {
            flow.producer().send(flow.message("shared"), queue);
        }
        var served = new ArrayList<Integer>();
        for (Inbox member : List.of(first, second, first, second)) {
            served.add(member.expect("shared").getQueueId());
        }
        assertEquals(List.of(0, 1, 2, 3), served.stream().sorted().toList());

        second.consumer.shutdown();
        awaitShares(flow, first);
        flow.send(numbered("alone", 8));
        // What the member that left had not yet committed may come again.
        for (var missing = new ArrayList<>(numbered("alone", 8)); !missing.isEmpty(); ) {
            missing.remove(Flow.text(first.next(missing.toString())));
        }
    }

    private static void awaitShares(Flow flow, Inbox... members) throws Exception {
        long start = System.currentTimeMillis();
        for (Inbox member : members) {
            Flow.await(members.length + " members have equal shares", () -> Inbox.share(member.consumer, flow.topic) == 4 / members.length);
        }
        Flow.assertBetween(0, PROMPT_MILLIS, System.currentTimeMillis() - start, "the time to rebalance");
    }

    /** Every member gets every message, from the start that it asks for. */
    static void broadcast(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(flow.message("old"));
        long nextSecond = (System.currentTimeMillis() / 1000 + 2) * 1000; // A start time has no milliseconds.
        Thread.sleep(nextSecond + 100 - System.currentTimeMillis());
        flow.send(flow.message("recent"));

        Inbox first = listener(flow, ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET, 0);
        Inbox timed = listener(flow, ConsumeFromWhere.CONSUME_FROM_TIMESTAMP, nextSecond);
        Inbox last = listener(flow, ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET, 0);
        Flow.await("the last member has found the end", () -> Inbox.share(last.consumer, flow.topic) == 1);
        flow.send(flow.message("new"));
        first.expect(List.of("old", "recent", "new"));
        timed.expect(List.of("recent", "new"));
        last.expect("new");
    }

    private static Inbox listener(Flow flow, ConsumeFromWhere start, long time) throws Exception {
        var consumer = flow.consumer(flow.topic);
        // The enum is in another package in 5.x.
        consumer.setMessageModel(Enum.valueOf(consumer.getMessageModel().getDeclaringClass(), "BROADCASTING"));
        consumer.setConsumeFromWhere(start);
        consumer.setConsumeTimestamp(UtilAll.timeMillisToHumanString3(time));
        return new Inbox(consumer);
    }

    /** A consumer may start before its topic exists. */
    static void consumerFirst(Flow flow) throws Exception {
        Inbox inbox = flow.inbox();
        flow.send(numbered("m", 8));
        inbox.expectInAnyOrder(numbered("m", 8));
    }
}
