package flows;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** RocketMQ's side of topics that the test reads and writes over gRPC and AMQP. */
final class Others {
    static void send(Flow flow) throws Exception {
        flow.createTopic(1);
        Message message = flow.message("plain");
        message.setTags("paid");
        message.setKeys("order-1 customer-7");
        message.putUserProperty("region", "asia");
        flow.send(message);
        Sends.sendCompressed(flow);
    }

    /** Takes the two messages that its filter picks from three, and leaves its group's offset after them. */
    static void receive(Flow flow) throws Exception {
        var consumer = flow.consumer("readers");
        consumer.subscribe(flow.topic, "paid");
        Inbox inbox = new Inbox(consumer);
        for (String protocol : List.of("gRPC", "AMQP")) {
            MessageExt got = inbox.expect(protocol);
            assertEquals("paid", got.getTags());
            assertEquals("order-1 customer-7", got.getKeys());
            assertEquals("asia", got.getUserProperty("region"));
        }
        Groups.stop(flow, consumer, 3);
    }
}
