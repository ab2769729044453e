package flows;

import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.ROLLBACK_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Transactional messages. */
final class Transactions {
    static void outcomes(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        var checked = new CopyOnWriteArrayList<MessageExt>();
        var producer = flow.start(producer(flow, message -> {
            checked.add(message);
            return Flow.text(message).equals("committed later") ? COMMIT_MESSAGE : ROLLBACK_MESSAGE;
        }));
        send(flow, producer, "rolled back", ROLLBACK_MESSAGE);
        send(flow, producer, "rolled back later", UNKNOW);
        SendResult undecided = send(flow, producer, "committed later", UNKNOW);
        SendResult committed = send(flow, producer, "committed", COMMIT_MESSAGE);
        for (MessageExt got : inbox.expectInAnyOrder(List.of("committed", "committed later"))) {
            assertEquals((Flow.text(got).equals("committed") ? committed : undecided).getMsgId(), got.getTransactionId());
        }
        Flow.await("both are checked", () -> checked.stream().map(Flow::text).toList().containsAll(List.of("rolled back later", "committed later")));
        MessageExt check = checked.stream().filter(message -> Flow.text(message).equals("committed later")).findFirst().orElseThrow();
        assertEquals(flow.topic, check.getTopic());
        assertEquals(undecided.getMsgId(), check.getTransactionId());
        assertEquals("committed later", check.getUserProperty("order"));

        flow.send(flow.message("last"));
        inbox.expect("last");
    }

    /** The producer that sent a message is gone, so one that uses another name server is asked, and asked again when it does not know. */
    static void checkElsewhere(Flow flow) throws Exception {
        flow.createTopic(1);
        String[] nameServers = Flow.NAME_SERVERS.split(";");
        var sender = producer(flow, message -> UNKNOW);
        sender.setNamesrvAddr(nameServers[0]);
        send(flow, flow.start(sender), "orphan", UNKNOW);
        sender.shutdown();

        var checked = new CopyOnWriteArrayList<MessageExt>();
        var heir = producer(flow, message -> checked.add(message) && checked.size() > 1 ? COMMIT_MESSAGE : UNKNOW);
        heir.setNamesrvAddr(nameServers[nameServers.length - 1]);
        send(flow, flow.start(heir), "the heir's own", ROLLBACK_MESSAGE); // A producer greets only the brokers that it has sent to.
        flow.inbox().expect("orphan");
        Flow.assertBetween(2, Long.MAX_VALUE, checked.size(), "the number of checks");
    }

    /** RocketMQ delivers such a message once for each commit. */
    static void repeatedCommit(Flow flow) throws Exception {
        flow.createTopic(1);
        Inbox inbox = flow.inbox();
        var producer = flow.start(producer(flow, message -> UNKNOW));
        // These are the steps of sendMessageInTransaction, whose own result leaves out the id that a commit needs.
        Message message = flow.message("once");
        message.getProperties().putAll(Map.of("TRAN_MSG", "true", "PGROUP", producer.getProducerGroup()));
        SendResult sent = Flow.stored(producer.send(message));
        commit(producer, message, sent);
        inbox.expect("once");
        commit(producer, message, sent);
        Flow.stored(producer.send(flow.message("last"), sent.getMessageQueue()));
        inbox.expect("last");
    }

    /** From 4.9 on, the call takes the message too. */
    @SuppressWarnings("deprecation")
    private static void commit(TransactionMQProducer producer, Message message, SendResult sent) throws Exception {
        var impl = producer.getDefaultMQProducerImpl();
        var end = Stream.of(impl.getClass().getMethods()).filter(method -> method.getName().equals("endTransaction")).findFirst().orElseThrow();
        end.invoke(impl, end.getParameterCount() == 3 ? new Object[] {sent, COMMIT_MESSAGE, null} : new Object[] {message, sent, COMMIT_MESSAGE, null});
    }

    /** Returns a producer whose local transactions end as the argument of each send says. */
    static TransactionMQProducer producer(Flow flow, Function<MessageExt, LocalTransactionState> check) {
        var producer = new TransactionMQProducer(flow.topic + "-transactions");
        producer.setTransactionListener(new TransactionListener() {
            @Override
            public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
                return (LocalTransactionState) outcome;
            }

            @Override
            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return check.apply(message);
            }
        });
        return producer;
    }

    static SendResult send(Flow flow, TransactionMQProducer producer, String body, LocalTransactionState outcome) throws Exception {
        Message message = flow.message(body);
        message.putUserProperty("order", body);
        return Flow.stored(producer.sendMessageInTransaction(message, outcome));
    }
}
