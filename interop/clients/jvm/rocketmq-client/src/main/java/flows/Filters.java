package flows;

import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.Message;

/** Tag and SQL92 filters. Each topic has one queue and ends with a match, so a wrong match would come first. */
final class Filters {
    static void tags(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(flow.message("untagged"));
        for (String tag : List.of("paid", "Paid", "placed", "已发货")) {
            flow.send(message(flow, tag, tag, null));
        }
        Inbox inbox = inbox(flow, "tags", MessageSelector.byTag("paid || 已发货"));
        inbox.expect(List.of("paid", "已发货"));

        // More than a broker examines for one pull.
        flow.producer().send(Flow.numbered("m", 2000).stream().map(body -> message(flow, body, "placed", null)).toList());
        flow.send(message(flow, "last", "paid", null));
        inbox.expect("last");
    }

    static void sql(Flow flow) throws Exception {
        flow.createTopic(1);
        flow.send(message(flow, "small", "paid", "5"));
        flow.send(message(flow, "large", "paid", "500"));
        flow.send(message(flow, "unpaid", "placed", "50"));
        flow.send(message(flow, "no total", "paid", null));
        flow.send(message(flow, "no number", "paid", "many"));
        flow.send(message(flow, "last", "sent", "100"));
        inbox(flow, "sql-between", MessageSelector.bySql("TAGS IN ('paid', 'sent') AND total BETWEEN 0 AND 100")).expect(List.of("small", "last"));
        inbox(flow, "sql-null", MessageSelector.bySql("total is null or total > 99")).expect(List.of("large", "no total", "last"));
        assertThrows(MQClientException.class, () -> inbox(flow, "sql-wrong", MessageSelector.bySql("total >")));
    }

    private static Message message(Flow flow, String body, String tag, String total) {
        Message message = flow.message(body);
        message.setTags(tag);
        if (total != null) {
            message.putUserProperty("total", total);
        }
        return message;
    }

    private static Inbox inbox(Flow flow, String group, MessageSelector selector) throws MQClientException {
        var consumer = flow.consumer(group);
        consumer.subscribe(flow.topic, selector);
        return new Inbox(consumer);
    }
}
