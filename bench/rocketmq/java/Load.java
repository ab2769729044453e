import static java.util.concurrent.TimeUnit.SECONDS;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.zip.CRC32C;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Drives one topic of a cluster with three producers and a group of three push consumers. Each line of input asks for a run:
 * "NAME_SERVERS KIND THREADS UNCONFIRMED BATCH SIZE MILLISECONDS". The answer is a line of JSON, as `ferry bench` prints.
 */
public final class Load {
    private static final String TOPIC = "load";
    private static final int CLIENTS = 3, QUEUES = 6, PATIENCE_SECONDS = 60;
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    private enum Kind {
        PLAIN(10_000),
        TRANSACTIONAL(10_000),
        DELAYED(100_000); // Each waits for a second, so the backlog is also the most that can pass in one.

        /** How far the producers may run ahead of the consumers. */
        final int backlog;

        Kind(int backlog) {
            this.backlog = backlog;
        }
    }

    private static final class AlwaysCommit implements TransactionListener {
        @Override
        public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }

        @Override
        public LocalTransactionState checkLocalTransaction(MessageExt message) {
            return LocalTransactionState.COMMIT_MESSAGE;
        }
    }

    private final List<TransactionMQProducer> producers = new ArrayList<>();
    private volatile Run run;

    public static void main(String[] args) {
        var clusters = new HashMap<String, Load>();
        try {
            for (var input = new Scanner(System.in); input.hasNext(); ) {
                String nameServers = input.next();
                if (!clusters.containsKey(nameServers)) {
                    clusters.put(nameServers, new Load(nameServers));
                }
                Load load = clusters.get(nameServers);
                load.run = new Run(Kind.valueOf(input.next()), input.nextInt(), input.nextInt(), input.nextInt(), input.nextInt());
                System.out.println(load.run.execute(load.producers, input.nextInt()));
            }
        } catch (Exception failure) {
            fail(failure);
        }
        System.exit(0);
    }

    private static void fail(Throwable failure) {
        failure.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    /** Connects the clients, and returns once the consumers have equal shares. */
    @SuppressWarnings("deprecation")
    private Load(String nameServers) throws Exception {
        for (int i = 0; i < CLIENTS; i++) {
            var producer = new TransactionMQProducer("producers");
            producer.setNamesrvAddr(nameServers);
            producer.setInstanceName("client-" + INSTANCES.incrementAndGet());
            producer.setSendMsgTimeout(PATIENCE_SECONDS * 1000);
            producer.setTransactionListener(new AlwaysCommit());
            producer.start();
            producers.add(producer);
        }
        await(() -> { // This fails until a leader is elected and has registered.
            producers.get(0).createTopic("TBW102", TOPIC, QUEUES, null);
            return !producers.get(0).fetchPublishMessageQueues(TOPIC).isEmpty();
        });
        var consumers = new ArrayList<DefaultMQPushConsumer>();
        for (int i = 0; i < CLIENTS; i++) {
            var consumer = new DefaultMQPushConsumer("consumers");
            consumer.setNamesrvAddr(nameServers);
            consumer.setInstanceName("client-" + INSTANCES.incrementAndGet());
            // The listener does almost nothing, so one thread and whole pulls leave the most processor time to the brokers.
            consumer.setConsumeThreadMin(1);
            consumer.setConsumeMessageBatchMaxSize(consumer.getPullBatchSize());
            consumer.subscribe(TOPIC, "*");
            consumer.registerMessageListener((MessageListenerConcurrently) (batch, context) -> {
                batch.forEach(message -> run.receive(message.getBody()));
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            consumer.start();
            consumers.add(consumer);
        }
        for (var consumer : consumers) {
            var queues = consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet();
            await(() -> queues.stream().filter(queue -> queue.getTopic().equals(TOPIC)).count() == QUEUES / CLIENTS);
        }
    }

    private static void await(Callable<Boolean> holds) throws Exception {
        Exception last = null;
        for (int attempt = 0; attempt < PATIENCE_SECONDS * 10; attempt++, Thread.sleep(100)) {
            try {
                if (holds.call()) {
                    return;
                }
            } catch (Exception failure) {
                last = failure;
            }
        }
        throw new IllegalStateException("the cluster did not become ready", last);
    }

    /** One measurement. A body is a checksum of the rest, the message's number, the time of sending, and then random bytes. */
    private static final class Run {
        private static final int HEADER = 16;

        private final long created = System.nanoTime();
        private final Kind kind;
        private final int threads, unconfirmed, batch, size;
        private final byte[] random;
        private final Semaphore backlog;
        private final AtomicInteger published = new AtomicInteger();
        private final BitSet seen = new BitSet();
        private int[] latencies = new int[1 << 20]; // In microseconds.
        private int delivered, duplicated, corrupt;

        /** Each producer has the threads. With no unconfirmed sends allowed, they send synchronously. */
        Run(Kind kind, int threads, int unconfirmed, int batch, int size) {
            this.kind = kind;
            this.backlog = new Semaphore(kind.backlog);
            this.threads = threads;
            this.unconfirmed = unconfirmed;
            this.batch = batch;
            this.size = size;
            new Random().nextBytes(random = new byte[size + (4 << 20)]);
        }

        String execute(List<TransactionMQProducer> producers, long millis) throws Exception {
            long start = System.nanoTime();
            var senders = new ArrayList<Callable<Void>>();
            for (var producer : producers) {
                for (int i = 0; i < threads; i++) {
                    senders.add(() -> send(producer, start + millis * 1_000_000));
                }
            }
            var pool = Executors.newCachedThreadPool();
            for (var sender : pool.invokeAll(senders)) {
                sender.get();
            }
            pool.shutdown();
            for (int free = 0; free < kind.backlog; free++) {
                if (!backlog.tryAcquire(PATIENCE_SECONDS, SECONDS)) {
                    break; // What has not come is reported as missing.
                }
            }
            return result((System.nanoTime() - start) / 1e9);
        }

        /** Sends until the deadline, and returns once all is confirmed. */
        private Void send(TransactionMQProducer producer, long deadline) throws Exception {
            var window = new Semaphore(unconfirmed);
            var callback = new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    requireStored(result);
                    window.release();
                }

                @Override
                public void onException(Throwable failure) {
                    fail(failure);
                }
            };
            while (System.nanoTime() < deadline && backlog.tryAcquire(batch, PATIENCE_SECONDS, SECONDS)) {
                if (unconfirmed > 0) {
                    window.acquire();
                    producer.send(message(), callback);
                } else if (kind == Kind.TRANSACTIONAL) {
                    requireStored(producer.sendMessageInTransaction(message(), null));
                } else if (batch == 1) {
                    requireStored(producer.send(message()));
                } else {
                    var messages = new Message[batch];
                    Arrays.setAll(messages, i -> message());
                    requireStored(producer.send(List.of(messages)));
                }
            }
            window.acquire(unconfirmed);
            return null;
        }

        private static void requireStored(SendResult result) {
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                fail(new IllegalStateException("not stored: " + result));
            }
        }

        private Message message() {
            var body = ByteBuffer.allocate(size).putInt(0).putInt(published.getAndIncrement()).putLong(System.nanoTime());
            body.put(random, ThreadLocalRandom.current().nextInt(random.length - size), size - HEADER);
            var message = new Message(TOPIC, body.putInt(0, checksum(body.array())).array());
            if (kind == Kind.DELAYED) {
                message.setDelayTimeLevel(1);
            }
            return message;
        }

        private static int checksum(byte[] body) {
            var sum = new CRC32C();
            sum.update(body, 4, body.length - 4);
            return (int) sum.getValue();
        }

        synchronized void receive(byte[] bytes) {
            var body = ByteBuffer.wrap(bytes);
            if (bytes.length != size || body.getInt(0) != checksum(bytes)) {
                corrupt++;
            } else if (body.getLong(8) < created || seen.get(body.getInt(4))) { // A late check may commit an earlier run's message again.
                duplicated++;
            } else if (kind == Kind.DELAYED && System.nanoTime() - body.getLong(8) < 900_000_000) {
                fail(new IllegalStateException("a delayed message came early"));
            } else {
                seen.set(body.getInt(4));
                if (delivered == latencies.length) {
                    latencies = Arrays.copyOf(latencies, 2 * delivered);
                }
                latencies[delivered++] = (int) ((System.nanoTime() - body.getLong(8)) / 1000);
                backlog.release();
            }
        }

        private synchronized String result(double seconds) {
            Arrays.sort(latencies, 0, delivered);
            return String.format(Locale.ROOT, """
                    {"rate": %f, "confirmed": %d, "missing": %d, "duplicated": %d, "corrupt": %d, "delivery_latency_ms": {"p50": %f, "p99": %f}}""",
                    delivered / seconds, published.get(), published.get() - delivered, duplicated, corrupt,
                    latencies[delivered / 2] / 1e3, latencies[(int) (delivered * 0.99)] / 1e3);
        }
    }
}
