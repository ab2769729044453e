package flows;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Address;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The cluster that AMQP_URLS names, reached with the client's default settings. */
final class Broker {
    static final int PATIENCE_SECONDS = 30;

    private static final List<URI> NODES = Stream.of(System.getenv("AMQP_URLS").split(",")).map(URI::create).toList();

    static ConnectionFactory factory(int node) throws Exception {
        var factory = new ConnectionFactory();
        factory.setUri(NODES.get(node));
        return factory;
    }

    static Connection connect(int node) throws Exception {
        return factory(node).newConnection();
    }

    static Connection connectToAny() throws Exception {
        return factory(0).newConnection(NODES.stream().map(node -> new Address(node.getHost(), node.getPort())).toList());
    }

    static void publish(Channel channel, String exchange, String key, String body) throws IOException {
        channel.basicPublish(exchange, key, MessageProperties.PERSISTENT_TEXT_PLAIN, body.getBytes(UTF_8));
    }

    static void send(Channel channel, String queue, List<String> bodies) throws IOException {
        for (String body : bodies) {
            publish(channel, "", queue, body);
        }
    }

    /** Returns "0", "1" and so on. */
    static List<String> numbers(int count) {
        return IntStream.range(0, count).mapToObj(Integer::toString).toList();
    }
}
