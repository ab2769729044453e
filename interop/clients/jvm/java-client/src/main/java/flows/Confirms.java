package flows;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.Channel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListSet;

/** The three ways to wait for publisher confirms. */
final class Confirms {
    private static final long PATIENCE_MILLIS = SECONDS.toMillis(Broker.PATIENCE_SECONDS);

    private interface Publisher {
        /** Returns once all the bodies are confirmed. */
        void publish(Channel channel, String queue, List<String> bodies) throws Exception;
    }

    static void single() throws Exception {
        check("confirmed-singly", 100, inBatchesOf(1));
    }

    static void batched() throws Exception {
        check("confirmed-in-batches", 2_000, inBatchesOf(100));
    }

    static void asynchronous() throws Exception {
        check("confirmed-asynchronously", 10_000, (channel, queue, bodies) -> {
            var outstanding = new ConcurrentSkipListSet<Long>();
            for (int i = 0; i < bodies.size(); i++) {
                outstanding.add(channel.getNextPublishSeqNo() + i);
            }
            var done = new CompletableFuture<Void>();
            channel.addConfirmListener((number, multiple) -> {
                if (!outstanding.remove(number)) {
                    done.completeExceptionally(new AssertionError("message " + number + " was confirmed but not outstanding"));
                }
                if (multiple) {
                    outstanding.headSet(number).clear();
                }
                if (outstanding.isEmpty()) {
                    done.complete(null);
                }
            }, (number, multiple) -> done.completeExceptionally(new AssertionError("message " + number + " was refused")));
            Broker.send(channel, queue, bodies);
            done.get(Broker.PATIENCE_SECONDS, SECONDS);
        });
    }

    private static Publisher inBatchesOf(int size) {
        return (channel, queue, bodies) -> {
            for (int start = 0; start < bodies.size(); start += size) {
                Broker.send(channel, queue, bodies.subList(start, start + size));
                channel.waitForConfirmsOrDie(PATIENCE_MILLIS);
            }
        };
    }

    /** Checks that another node has what was confirmed, once each and in order. */
    private static void check(String queue, int messages, Publisher publisher) throws Exception {
        try (var sender = Broker.connect(0); var receiver = Broker.connect(1)) {
            var out = sender.createChannel();
            out.queueDeclare(queue, true, false, false, null);
            out.confirmSelect();
            publisher.publish(out, queue, Broker.numbers(messages));
            var in = receiver.createChannel();
            assertEquals(messages, in.messageCount(queue));
            Inbox.autoAck(in, queue).expect(Broker.numbers(messages));
        }
    }
}
