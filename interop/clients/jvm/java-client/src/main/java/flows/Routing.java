package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Each type of exchange. The last message of a flow matches every queue, so a stray one would show before it. */
final class Routing {
    static void fanout() throws Exception {
        try (var publisher = Broker.connect(0); var staying = Broker.connect(1)) {
            var channel = declare(publisher, "news", BuiltinExchangeType.FANOUT);
            var first = subscribe(staying, "news", "");
            String temporary;
            try (var leaving = Broker.connect(2)) {
                var own = leaving.createChannel();
                temporary = own.queueDeclare().getQueue();
                assertTrue(temporary.startsWith("amq.gen-"), temporary);
                own.queueBind(temporary, "news", "");
                var second = Inbox.autoAck(own, temporary);
                publishKeys(channel, "news", "morning", "evening");
                first.expect(List.of("morning", "evening"));
                second.expect(List.of("morning", "evening"));
            }
            var refusal = assertThrows(IOException.class, () -> channel.queueDeclarePassive(temporary));
            var close = (AMQP.Channel.Close) ((ShutdownSignalException) refusal.getCause()).getReason();
            assertEquals(AMQP.NOT_FOUND, close.getReplyCode());
        }
    }

    static void direct() throws Exception {
        try (var publisher = Broker.connect(0); var subscriber = Broker.connect(1)) {
            var channel = declare(publisher, "parcels", BuiltinExchangeType.DIRECT);
            var courier = subscribe(subscriber, "parcels", "express");
            var depot = subscribe(subscriber, "parcels", "express", "standard");
            publishKeys(channel, "parcels", "standard", "freight", "express");
            courier.expect("express");
            depot.expect(List.of("standard", "express"));
        }
    }

    static void topic() throws Exception {
        try (var publisher = Broker.connect(0); var subscriber = Broker.connect(1)) {
            var channel = declare(publisher, "trade", BuiltinExchangeType.TOPIC);
            var asia = subscribe(subscriber, "trade", "*.asia.*");
            var ordersOrTea = subscribe(subscriber, "trade", "order.#", "*.*.tea");
            publishKeys(channel, "trade",
                    "order", "refund.asia.rice", "refund.asia", "refund.africa.tea", "order.asia.tea.green", "order.asia.tea", "order.asia.silk");
            asia.expect(List.of("refund.asia.rice", "order.asia.tea", "order.asia.silk"));
            ordersOrTea.expect(List.of("order", "refund.africa.tea", "order.asia.tea.green", "order.asia.tea", "order.asia.silk"));
        }
    }

    static void headers() throws Exception {
        try (var publisher = Broker.connect(0); var subscriber = Broker.connect(1)) {
            var channel = declare(publisher, "prints", BuiltinExchangeType.HEADERS);
            var all = subscribe(subscriber, "prints", Map.of("x-match", "all", "paper", "a4", "copies", 2));
            var any = subscribe(subscriber, "prints", Map.of("x-match", "any", "paper", "a4", "copies", 2));
            publishHeaders(channel, "prints", "paper", Map.of("paper", "a4", "copies", 1));
            publishHeaders(channel, "prints", "neither", Map.of("paper", "a3"));
            publishHeaders(channel, "prints", "copies", Map.of("copies", 2));
            publishHeaders(channel, "prints", "both", Map.of("paper", "a4", "copies", 2, "stapled", true));
            any.expect(List.of("paper", "copies", "both"));
            var headers = all.expect("both").getProperties().getHeaders();
            assertEquals("a4", headers.get("paper").toString());
            assertEquals(2, headers.get("copies"));
            assertEquals(true, headers.get("stapled"));
        }
    }

    private static Channel declare(Connection connection, String exchange, BuiltinExchangeType type) throws IOException {
        var channel = connection.createChannel();
        channel.exchangeDeclare(exchange, type);
        return channel;
    }

    private static Inbox subscribe(Connection connection, String exchange, String... keys) throws IOException {
        var channel = connection.createChannel();
        String queue = channel.queueDeclare().getQueue();
        for (String key : keys) {
            channel.queueBind(queue, exchange, key);
        }
        return Inbox.autoAck(channel, queue);
    }

    private static Inbox subscribe(Connection connection, String exchange, Map<String, Object> match) throws IOException {
        var channel = connection.createChannel();
        String queue = channel.queueDeclare().getQueue();
        channel.queueBind(queue, exchange, "", match);
        return Inbox.autoAck(channel, queue);
    }

    /** Publishes a message for each key, with the key as its body. */
    private static void publishKeys(Channel channel, String exchange, String... keys) throws IOException {
        for (String key : keys) {
            Broker.publish(channel, exchange, key, key);
        }
    }

    private static void publishHeaders(Channel channel, String exchange, String body, Map<String, Object> headers) throws IOException {
        channel.basicPublish(exchange, "", new AMQP.BasicProperties.Builder().headers(headers).build(), body.getBytes(UTF_8));
    }
}
