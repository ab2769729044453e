package flows;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Delay levels, and the timer properties of 5.x. */
final class Delays {
    /** RocketMQ rounds a timer down, by up to a second. */
    private static final long ROUNDING_MILLIS = 1000;

    /** Messages arrive in the order that they fall due, and not before. */
    static void levels(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        for (int level : List.of(18, 3, 2, 1)) {
            flow.send(atLevel(flow, level));
        }
        expectAfter(inbox, "1", 1000);
        expectAfter(inbox, "2", 5000);
        expectAfter(inbox, "3", 10_000);
    }

    /** Sends a message for each level and one above, for the test to find in the broker's schedule. */
    static void sendEveryLevel(Flow flow) throws Exception {
        flow.createTopic(1);
        for (int level = 19; level > 3; level--) {
            flow.send(atLevel(flow, level));
        }
    }

    static void timers(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        flow.send(timed(flow, "past", "TIMER_DELIVER_MS", 1));
        inbox.expect("past");

        long due = System.currentTimeMillis() + 13_000;
        flow.send(timed(flow, "absolute", "TIMER_DELIVER_MS", due));
        flow.send(timed(flow, "seconds", "TIMER_DELAY_SEC", 7));
        flow.send(timed(flow, "milliseconds", "TIMER_DELAY_MS", 2500));
        expectAfter(inbox, "milliseconds", 2500 - ROUNDING_MILLIS);
        expectAfter(inbox, "seconds", 7000 - ROUNDING_MILLIS);
        Flow.assertBetween(due - ROUNDING_MILLIS, Long.MAX_VALUE, Inbox.arrival(inbox.expect("absolute")), "the time of arrival");

        var refusal = assertThrows(MQBrokerException.class, () -> flow.send(timed(flow, "never", "TIMER_DELAY_SEC", "soon")));
        assertEquals(13, refusal.getResponseCode());
    }

    private static Message atLevel(Flow flow, int level) {
        Message message = flow.message(String.valueOf(level));
        message.setDelayTimeLevel(level);
        return message;
    }

    private static Message timed(Flow flow, String body, String property, Object value) {
        Message message = flow.message(body);
        message.getProperties().put(property, value.toString());
        return message;
    }

    private static void expectAfter(Inbox inbox, String body, long millis) throws InterruptedException {
        MessageExt message = inbox.expect(body);
        Flow.assertBetween(millis, Long.MAX_VALUE, Inbox.arrival(message) - message.getBornTimestamp(), "the delay of " + body);
    }
}
