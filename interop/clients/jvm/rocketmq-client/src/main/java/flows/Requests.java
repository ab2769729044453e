package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;

/** Calls that wait for an answer: from a consumer, or from the broker. */
final class Requests {
    /** The replier uses another name server than the asker. */
    static void reply(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        String[] nameServers = Flow.NAME_SERVERS.split(";");
        var asker = new DefaultMQProducer("askers");
        asker.setNamesrvAddr(nameServers[0]);
        flow.start(asker);
        var replier = new DefaultMQProducer("repliers");
        replier.setNamesrvAddr(nameServers[nameServers.length - 1]);
        flow.start(replier);
        for (String item : List.of("tea", "rice", "salt")) {
            var answer = new CompletableFuture<Message>();
            new Thread(() -> {
                try {
                    answer.complete(asker.request(flow.message(item), Flow.PATIENCE_MILLIS));
                } catch (Exception failure) {
                    answer.completeExceptionally(failure);
                }
            }).start();
            Flow.stored(replier.send(MessageUtil.createReplyMessage(inbox.expect(item), (item + " costs 3").getBytes(UTF_8))));
            assertEquals(item + " costs 3", Flow.text(answer.get()));
        }
    }

    /** Finds messages by either of their ids, and by key. RocketMQ indexes them a moment after it has stored them. */
    @SuppressWarnings("deprecation")
    static void lookUp(Flow flow) throws Exception {
        flow.createTopic(4);
        SendResult sent = send(flow, "first", "order-1 customer-7");
        send(flow, "second", "order-2 customer-7");
        send(flow, "third", "order-10");
        var producer = flow.producer();
        Flow.await("the last is indexed", () -> byKey(flow, "order-10").equals(List.of("third")));
        assertEquals("first", Flow.text(producer.viewMessage(flow.topic, sent.getOffsetMsgId())));
        assertEquals("first", Flow.text(producer.viewMessage(flow.topic, sent.getMsgId())));
        assertEquals(List.of("first"), byKey(flow, "order-1"));
        assertEquals(List.of("first", "second"), byKey(flow, "customer-7"));
        assertThrows(MQClientException.class, () -> byKey(flow, "order-3"));
    }

    private static SendResult send(Flow flow, String body, String keys) throws Exception {
        Message message = flow.message(body);
        message.setKeys(keys);
        return flow.send(message);
    }

    @SuppressWarnings("deprecation")
    private static List<String> byKey(Flow flow, String key) throws Exception {
        return flow.producer().queryMessage(flow.topic, key, 32, 0, Long.MAX_VALUE).getMessageList().stream().map(Flow::text).sorted().toList();
    }

    /** An unknown request gets the code for that, and the connection carries on. */
    static void unsupported(Flow flow) throws Exception {
        var remoting = flow.internals().getMQClientAPIImpl().getRemotingClient();
        assertEquals(3, remoting.invokeSync(null, RemotingCommand.createRequestCommand(29_999, null), Flow.PATIENCE_MILLIS).getCode());
        flow.send(flow.message("still here"));
    }
}
