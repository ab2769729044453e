package flows;

import static org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
import static org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus.RECONSUME_LATER;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Messages that a consumer fails. */
final class Retries {
    /** The first retry is after 10 s and the second after 30 s. Neither may take as long as the level above. */
    static void schedule(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(flow.message("stubborn"));
        Inbox inbox = new Inbox(flow.consumer(flow.topic), (batch, context) -> batch.get(0).getReconsumeTimes() < 2 ? RECONSUME_LATER : CONSUME_SUCCESS);
        long first = Inbox.arrival(inbox.expect("stubborn"));
        long second = Inbox.arrival(inbox.expect("stubborn"));
        long third = Inbox.arrival(inbox.expect("stubborn"));
        Flow.assertBetween(10_000, 29_999, second - first, "the first wait");
        Flow.assertBetween(30_000, 59_999, third - second, "the second wait");
    }

    /** A retry looks like its original, holds nothing up and reaches no other group. After the last it is a dead letter. */
    static void deadLetters(Flow flow) throws Exception {
        flow.createTopic(1);
        Message poison = flow.message("poison");
        poison.setTags("paid");
        poison.putUserProperty("region", "asia");
        SendResult sent = flow.send(poison);
        flow.send(flow.message("fine"));
        var consumer = flow.consumer(flow.topic);
        consumer.setMaxReconsumeTimes(2);
        Inbox inbox = new Inbox(consumer, (batch, context) -> {
            context.setDelayLevelWhenNextConsume(1);
            return Flow.text(batch.get(0)).equals("poison") ? RECONSUME_LATER : CONSUME_SUCCESS;
        });
        inbox.expect(List.of("poison", "fine"));
        for (int times = 1; times <= 2; times++) {
            MessageExt retry = inbox.expect("poison");
            assertEquals(times, retry.getReconsumeTimes());
            assertEquals(flow.topic, retry.getTopic());
            assertEquals(sent.getMsgId(), retry.getMsgId());
        }

        MessageExt dead = deadLetterInbox(flow).expect("poison");
        assertEquals(sent.getMsgId(), dead.getMsgId());
        assertEquals("paid", dead.getTags());
        assertEquals("asia", dead.getUserProperty("region"));
        assertEquals(flow.topic, dead.getProperty("RETRY_TOPIC"));
        flow.send(flow.message("last"));
        inbox.expect("last");
        new Inbox(flow.consumer("bystanders")).expect(List.of("poison", "fine", "last"));
    }

    static Inbox deadLetterInbox(Flow flow) throws Exception {
        String topic = "%DLQ%" + flow.topic;
        flow.queues(topic);
        var consumer = flow.consumer(flow.topic + "-undertakers");
        consumer.unsubscribe(flow.topic);
        consumer.subscribe(topic, "*");
        return new Inbox(consumer);
    }
}
