package flows;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import java.io.IOException;
import java.util.UUID;

/** Requests to a server that squares numbers. */
final class Rpc {
    private static final String REQUESTS = "squares";

    static void callbackQueue() throws Exception {
        try (var server = Broker.connect(0); var client = Broker.connect(1)) {
            serve(server.createChannel());
            var channel = client.createChannel();
            call(channel, channel.queueDeclare().getQueue());
        }
    }

    static void directReplyTo() throws Exception {
        try (var server = Broker.connect(0); var client = Broker.connect(1)) {
            serve(server.createChannel());
            call(client.createChannel(), "amq.rabbitmq.reply-to");
        }
    }

    private static void serve(Channel channel) throws IOException {
        channel.queueDeclare(REQUESTS, false, false, false, null);
        channel.queuePurge(REQUESTS);
        channel.basicQos(1);
        channel.basicConsume(REQUESTS, false, (tag, request) -> {
            int number = Integer.parseInt(new String(request.getBody(), UTF_8));
            var reply = new AMQP.BasicProperties.Builder().correlationId(request.getProperties().getCorrelationId()).build();
            channel.basicPublish("", request.getProperties().getReplyTo(), reply, Integer.toString(number * number).getBytes(UTF_8));
            channel.basicAck(request.getEnvelope().getDeliveryTag(), false);
        }, tag -> {});
    }

    private static void call(Channel channel, String replyTo) throws Exception {
        var replies = Inbox.autoAck(channel, replyTo);
        for (int number = 0; number < 20; number++) {
            String id = UUID.randomUUID().toString();
            var request = new AMQP.BasicProperties.Builder().correlationId(id).replyTo(replyTo).build();
            channel.basicPublish("", REQUESTS, request, Integer.toString(number).getBytes(UTF_8));
            assertEquals(id, replies.expect(Integer.toString(number * number)).getProperties().getCorrelationId());
        }
    }
}
