package flows;

import static org.apache.rocketmq.client.producer.LocalTransactionState.COMMIT_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.ROLLBACK_MESSAGE;
import static org.apache.rocketmq.client.producer.LocalTransactionState.UNKNOW;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;

/** A load during which the test kills a node. Each node is the first choice of some producers and consumers, all with default timeouts. */
final class Failover {
    private static final Set<String> ACKNOWLEDGED = ConcurrentHashMap.newKeySet();
    private static volatile boolean ended;

    /** Every acknowledged message reaches both groups, and no message that was rolled back does. */
    @SuppressWarnings("deprecation")
    static void load(Flow flow) throws Exception {
        flow.createTopic(6);
        List<Set<String>> groups = List.of(ConcurrentHashMap.newKeySet(), ConcurrentHashMap.newKeySet());
        var senders = new ArrayList<Thread>();
        for (String node : Flow.NAME_SERVERS.split(";")) {
            for (int group = 0; group < groups.size(); group++) {
                Set<String> received = groups.get(group);
                var consumer = flow.consumer("survivors" + group);
                consumer.setNamesrvAddr(node);
                new Inbox(consumer, (batch, context) -> {
                    String body = Flow.text(batch.get(0));
                    if (body.startsWith("retried") && batch.get(0).getReconsumeTimes() == 0) {
                        context.setDelayLevelWhenNextConsume(1);
                        return ConsumeConcurrentlyStatus.RECONSUME_LATER;
                    }
                    received.add(body);
                    return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
                });
                widen(consumer.getDefaultMQPushConsumerImpl().getmQClientFactory());
            }
            var producer = Transactions.producer(flow, message -> Flow.text(message).startsWith("rolled back") ? ROLLBACK_MESSAGE : COMMIT_MESSAGE);
            producer.setNamesrvAddr(node);
            flow.start(producer).setSendMsgTimeout(new DefaultMQProducer().getSendMsgTimeout());
            producer.fetchPublishMessageQueues(flow.topic);
            widen(producer.getDefaultMQProducerImpl().getmQClientFactory());
            senders.add(new Thread(() -> sendUntilEnded(flow, producer)));
        }
        senders.forEach(Thread::start);
        for (Thread sender : senders) {
            sender.join();
        }
        for (Set<String> received : groups) {
            Flow.eventually(() -> {
                assertEquals(List.of(), ACKNOWLEDGED.stream().filter(body -> !received.contains(body)).limit(20).toList(), "missing");
                return null;
            });
            assertEquals(List.of(), received.stream().filter(body -> body.startsWith("rolled back")).toList());
        }
    }

    /** Tells a client of the other name servers. It keeps to the one that it has until that fails. */
    private static void widen(MQClientInstance client) {
        client.getMQClientAPIImpl().updateNameServerAddressList(Flow.NAME_SERVERS);
    }

    private static void sendUntilEnded(Flow flow, TransactionMQProducer producer) {
        for (int number = 0; !ended; number++) {
            String kind = List.of("plain", "delayed", "retried", "committed", "undecided", "rolled back").get(number % 6);
            String body = kind + " " + producer.getInstanceName() + " " + number;
            try {
                Thread.sleep(5);
                switch (kind) {
                    case "committed" -> Transactions.send(flow, producer, body, COMMIT_MESSAGE);
                    case "undecided" -> Transactions.send(flow, producer, body, UNKNOW);
                    case "rolled back" -> Transactions.send(flow, producer, body, ROLLBACK_MESSAGE);
                    default -> {
                        Message message = flow.message(body);
                        message.setDelayTimeLevel(kind.equals("delayed") ? 2 : 0);
                        Flow.stored(producer.send(message));
                    }
                }
                if (!kind.equals("rolled back")) {
                    ACKNOWLEDGED.add(body);
                }
            } catch (Exception failure) {
                System.err.println(body + " was not acknowledged: " + failure);
            }
        }
    }

    /** Waits until a thousand more messages are acknowledged. */
    static void awaitLoad(Flow flow) throws Exception {
        int target = ACKNOWLEDGED.size() + 1000;
        Flow.await("the load has moved on", () -> ACKNOWLEDGED.size() >= target);
    }

    static void endLoad(Flow flow) {
        ended = true;
    }
}
