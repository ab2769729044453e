package flows;

import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;

/** Signed requests. SHOP_KEY may use every topic, and VISITOR_KEY only "lobby". Each is an access key, a colon and its secret. */
final class Access {
    static void keys(Flow flow) throws Exception {
        String[] shop = System.getenv("SHOP_KEY").split(":"), visitor = System.getenv("VISITOR_KEY").split(":");
        var producer = flow.start(new DefaultMQProducer("signers", signer(shop[0], shop[1])));
        var queue = Flow.stored(producer.send(flow.message("signed"))).getMessageQueue();
        Flow.eventually(() -> producer.fetchPublishMessageQueues(flow.topic));

        var guest = flow.start(new DefaultMQProducer("guests", signer(visitor[0], visitor[1])));
        var welcome = flow.message("welcome");
        welcome.setTopic("lobby");
        Flow.stored(guest.send(welcome));
        var wrongSecret = flow.start(new DefaultMQProducer("guests", signer(shop[0], visitor[1])));
        var unknownKey = flow.start(new DefaultMQProducer("guests", signer("nobody", shop[1])));
        for (var refused : List.of(guest, wrongSecret, unknownKey)) {
            assertThrows(Exception.class, () -> refused.send(flow.message("refused"), queue));
        }

        Flow.stored(producer.send(flow.message("last"), queue));
        var consumer = new DefaultMQPushConsumer(flow.topic, signer(shop[0], shop[1]), new AllocateMessageQueueAveragely());
        new Inbox(flow.subscribe(consumer)).expect(List.of("signed", "last"));
    }

    private static AclClientRPCHook signer(String key, String secret) {
        return new AclClientRPCHook(new SessionCredentials(key, secret));
    }
}
