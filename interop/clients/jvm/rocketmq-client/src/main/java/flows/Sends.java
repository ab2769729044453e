package flows;

import static flows.Flow.numbered;
import static flows.Flow.stored;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;

/** The ways to send. */
final class Sends {
    /** The first send creates the topic, and a consumer that starts later still gets the message, whole. */
    static void first(Flow flow) throws Exception {
        Message message = flow.message("你好, RocketMQ");
        message.setTags("paid");
        message.setKeys(List.of("order-1", "customer-7"));
        message.setFlag(-42);
        message.putUserProperty("region", "亚洲");
        long before = System.currentTimeMillis();
        SendResult sent = flow.send(message);
        long after = System.currentTimeMillis();
        assertEquals(0, sent.getQueueOffset());
        assertEquals(4, flow.queues(flow.topic).size());

        MessageExt got = flow.inbox().expect("你好, RocketMQ");
        assertEquals(flow.topic, got.getTopic());
        assertEquals("paid", got.getTags());
        assertEquals("order-1 customer-7", got.getKeys());
        assertEquals(-42, got.getFlag());
        assertEquals("亚洲", got.getUserProperty("region"));
        assertEquals(sent.getMsgId(), got.getMsgId());
        assertEquals(sent.getMessageQueue().getQueueId(), got.getQueueId());
        assertEquals(0, got.getQueueOffset());
        assertEquals(0, got.getReconsumeTimes());
        // An offset id is an address, which may be any node's, and then the message's position.
        assertEquals(sent.getOffsetMsgId().substring(16), ((MessageClientExt) got).getOffsetMsgId().substring(16));
        Flow.assertBetween(before, after, got.getBornTimestamp(), "the time of birth");
        Flow.assertBetween(before - 1000, after, got.getStoreTimestamp(), "the time of storing");
    }

    static void asynchronous(Flow flow) throws Exception {
        flow.createTopic(4);
        List<String> bodies = numbered("m", 500);
        var results = new HashMap<String, CompletableFuture<SendResult>>();
        for (String body : bodies) {
            var result = new CompletableFuture<SendResult>();
            results.put(body, result);
            flow.producer().send(flow.message(body), new SendCallback() {
                @Override
                public void onSuccess(SendResult sent) {
                    result.complete(sent);
                }

                @Override
                public void onException(Throwable failure) {
                    result.completeExceptionally(failure);
                }
            });
        }
        for (MessageExt got : flow.inbox().expectInAnyOrder(bodies)) {
            SendResult sent = stored(results.get(Flow.text(got)).get(Flow.PATIENCE_MILLIS, MILLISECONDS));
            assertEquals(sent.getMessageQueue().getQueueId(), got.getQueueId());
            assertEquals(sent.getQueueOffset(), got.getQueueOffset());
        }
    }

    static void oneWay(Flow flow) throws Exception {
        flow.createTopic(4);
        List<String> bodies = numbered("m", 100);
        for (String body : bodies) {
            flow.producer().sendOneway(flow.message(body));
        }
        flow.inbox().expectInAnyOrder(bodies);
    }

    /** A batch takes consecutive offsets, and its members keep their own properties. The second is just under 4 MiB. */
    static void batches(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        long offset = 0;
        for (List<String> bodies : List.of(numbered("small", 3), numbered("x".repeat(4000), 1000))) {
            var batch = new ArrayList<Message>();
            for (String body : bodies) {
                Message message = flow.message(body);
                message.setTags("t" + batch.size());
                batch.add(message);
            }
            SendResult sent = stored(flow.producer().send(batch));
            assertEquals(offset, sent.getQueueOffset());
            assertEquals(batch.size(), Set.of(sent.getOffsetMsgId().split(",")).size());
            String[] ids = sent.getMsgId().split(",");
            for (int i = 0; i < batch.size(); i++) {
                MessageExt got = inbox.expect(bodies.get(i));
                assertEquals("t" + i, got.getTags());
                assertEquals(ids[i], got.getMsgId());
                assertEquals(offset++, got.getQueueOffset());
            }
        }
    }

    static void compression(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.inbox().expect(sendCompressed(flow));
    }

    /** Sends a body of up to 4 MiB with each codec, and returns the bodies. A 4.x client uses zlib for all. */
    static synchronized List<String> sendCompressed(Flow flow) throws Exception {
        var bodies = new ArrayList<String>();
        for (String codec : List.of("LZ4", "ZSTD", "ZLIB")) {
            System.setProperty("rocketmq.message.compressType", codec);
            bodies.add(codec.repeat(1 << 20));
            stored(flow.start(new DefaultMQProducer(flow.topic)).send(flow.message(codec.repeat(1 << 20))));
        }
        return bodies;
    }

    /** A message goes to the queue that is named, and a key keeps to one queue whichever producer sends it. */
    static void chosenQueue(Flow flow) throws Exception {
        var queues = flow.createTopic(4);
        Inbox inbox = flow.inbox();
        for (var queue : queues) {
            stored(flow.producer().send(flow.message("named"), queue));
            assertEquals(queue.getQueueId(), inbox.expect("named").getQueueId());
        }
        for (var producer : List.of(flow.producer(), flow.start(new DefaultMQProducer("others")))) {
            for (int key = 0; key < 24; key++) {
                stored(producer.send(flow.message("hashed"), new SelectMessageQueueByHash(), key));
                assertEquals(key % 4, inbox.expect("hashed").getQueueId());
            }
        }
    }
}
