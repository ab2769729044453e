package shop;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** What a listener has received, for a flow to take in order. */
final class Seen<T> {
    private final BlockingQueue<T> items = new LinkedBlockingQueue<>();

    void add(T item) {
        items.add(item);
    }

    T next() throws InterruptedException {
        T item = items.poll(60, SECONDS);
        assertNotNull(item, "the listener received nothing");
        return item;
    }
}
