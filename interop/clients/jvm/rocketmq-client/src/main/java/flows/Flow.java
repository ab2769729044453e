package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;

/** One flow's topic and clients. The topic, and the group unless another is given, have the flow's name. */
final class Flow implements AutoCloseable {
    static final long PATIENCE_MILLIS = 60_000;
    static final String NAME_SERVERS = System.getenv("NAMESRV_ADDR");
    private static final AtomicInteger CLIENTS = new AtomicInteger();

    final String topic;
    private final Deque<Runnable> shutdowns = new ArrayDeque<>();
    private DefaultMQProducer producer;

    Flow(String name) {
        topic = name;
    }

    /** Gives a client its own id and connections, as if it were a process, and shuts it down with the flow. */
    <C extends ClientConfig> C own(C client, Runnable shutdown) {
        client.setInstanceName("client-" + CLIENTS.incrementAndGet());
        shutdowns.push(shutdown);
        return client;
    }

    <P extends DefaultMQProducer> P start(P producer) throws MQClientException {
        own(producer, producer::shutdown).setSendMsgTimeout((int) PATIENCE_MILLIS);
        producer.start();
        return producer;
    }

    DefaultMQProducer producer() throws MQClientException {
        if (producer == null) {
            producer = start(new DefaultMQProducer(topic + "-producers"));
        }
        return producer;
    }

    /** Returns the layer under the producer, whose calls are the same in every version. */
    @SuppressWarnings("deprecation")
    MQClientInstance internals() throws MQClientException {
        return producer().getDefaultMQProducerImpl().getmQClientFactory();
    }

    /** Returns a consumer of the whole topic, not yet started. It has one thread, so a queue's messages reach its listener in order. */
    DefaultMQPushConsumer consumer(String group) throws MQClientException {
        return subscribe(new DefaultMQPushConsumer(group));
    }

    DefaultMQPushConsumer subscribe(DefaultMQPushConsumer consumer) throws MQClientException {
        own(consumer, consumer::shutdown).subscribe(topic, "*");
        consumer.setConsumeThreadMin(1);
        consumer.setAwaitTerminationMillisWhenShutdown(PATIENCE_MILLIS);
        return consumer;
    }

    Inbox inbox() throws MQClientException {
        return new Inbox(consumer(topic));
    }

    DefaultLitePullConsumer puller(String group) {
        var consumer = new DefaultLitePullConsumer(group);
        consumer.setPullThreadNums(4);
        return own(consumer, consumer::shutdown);
    }

    /** Creates the topic, and returns its queues as consumers see them. */
    List<MessageQueue> createTopic(int queues) throws Exception {
        internals().getMQAdminImpl().createTopic("TBW102", topic, queues);
        return queues(topic);
    }

    /** Waits for a topic's route, which RocketMQ's name server learns a little after its broker. */
    List<MessageQueue> queues(String topic) throws Exception {
        return eventually(() -> internals().getMQAdminImpl().fetchSubscribeMessageQueues(topic)).stream().sorted().toList();
    }

    Message message(String body) {
        return new Message(topic, body.getBytes(UTF_8));
    }

    SendResult send(Message message) throws Exception {
        return stored(producer().send(message));
    }

    void send(List<String> bodies) throws Exception {
        for (String body : bodies) {
            send(message(body));
        }
    }

    @Override
    public void close() {
        shutdowns.forEach(Runnable::run);
    }

    static SendResult stored(SendResult result) {
        assertEquals(SendStatus.SEND_OK, result.getSendStatus());
        return result;
    }

    static String text(Message message) {
        return new String(message.getBody(), UTF_8);
    }

    static List<String> numbered(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(i -> prefix + i).toList();
    }

    /** Repeats a call until it neither throws nor fails an assertion. */
    static <T> T eventually(Callable<T> call) throws Exception {
        for (long deadline = System.currentTimeMillis() + PATIENCE_MILLIS; ; Thread.sleep(100)) {
            try {
                return call.call();
            } catch (Exception | AssertionError failure) {
                if (System.currentTimeMillis() > deadline) {
                    throw failure;
                }
            }
        }
    }

    static void await(String what, Callable<Boolean> holds) throws Exception {
        eventually(() -> {
            assertTrue(holds.call(), "gave up waiting until " + what);
            return null;
        });
    }

    static void assertBetween(long least, long most, long value, String what) {
        assertTrue(least <= value && value <= most, () -> what + " is " + value + ", not from " + least + " to " + most);
    }
}
