package flows;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import java.io.IOException;
import java.util.List;

/** Workers that share a queue. */
final class WorkQueues {
    static void roundRobin() throws Exception {
        try (var producer = Broker.connect(0); var one = Broker.connect(1); var other = Broker.connect(2)) {
            var first = Inbox.autoAck(open(one, "turns"), "turns");
            var second = Inbox.autoAck(open(other, "turns"), "turns");
            Broker.send(open(producer, "turns"), "turns", Broker.numbers(8));
            first.expect(List.of("0", "2", "4", "6"));
            second.expect(List.of("1", "3", "5", "7"));
        }
    }

    /** Finishes one task and stays connected in the middle of the next, until this process is killed. */
    static void holdATask() throws Exception {
        var channel = open(Broker.connect(1), "chores");
        channel.basicQos(1);
        var worker = Inbox.manualAck(channel, "chores");
        Broker.send(channel, "chores", List.of("finished", "interrupted"));
        worker.ack(worker.expect("finished"));
        assertFalse(worker.expect("interrupted").getEnvelope().isRedeliver());
    }

    static void inheritTheTask() throws Exception {
        try (var connection = Broker.connect(2)) {
            try (var channel = open(connection, "chores")) {
                var worker = Inbox.manualAck(channel, "chores");
                var task = worker.expect("interrupted");
                assertTrue(task.getEnvelope().isRedeliver());
                worker.ack(task);
            }
            assertEquals(0, connection.createChannel().messageCount("chores"));
        }
    }

    static void fairDispatch() throws Exception {
        try (var producer = Broker.connect(0); var one = Broker.connect(1); var other = Broker.connect(2)) {
            var slow = oneAtATime(one, "fair");
            var quick = oneAtATime(other, "fair");
            var tasks = Broker.numbers(10);
            Broker.send(open(producer, "fair"), "fair", tasks);
            slow.expect(tasks.get(0));
            for (String task : tasks.subList(1, tasks.size())) {
                quick.ack(quick.expect(task));
            }
        }
    }

    private static Inbox oneAtATime(Connection connection, String queue) throws IOException {
        var channel = open(connection, queue);
        channel.basicQos(1);
        return Inbox.manualAck(channel, queue);
    }

    private static Channel open(Connection connection, String queue) throws IOException {
        var channel = connection.createChannel();
        channel.queueDeclare(queue, true, false, false, null);
        return channel;
    }
}
