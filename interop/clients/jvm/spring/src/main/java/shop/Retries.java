package shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.amqp.core.Declarables;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.RetryInterceptorBuilder;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.retry.RejectAndDontRequeueRecoverer;
import org.springframework.context.annotation.Bean;
import org.springframework.stereotype.Component;

/** A listener that always fails, so that its message is retried and then dead-lettered. */
@Component
class Retries {
    private static final int RETRIES = 2;

    private final AtomicInteger attempts = new AtomicInteger();
    private final Seen<Message> dead = new Seen<>();
    private final RabbitTemplate template;

    Retries(RabbitTemplate template) {
        this.template = template;
    }

    @Bean
    static Declarables shipmentQueues() {
        return new Declarables(
                QueueBuilder.durable("shipments").quorum().deadLetterExchange("").deadLetterRoutingKey("shipments.dead").build(),
                QueueBuilder.durable("shipments.dead").build());
    }

    @Bean
    static SimpleRabbitListenerContainerFactory retrying(ConnectionFactory connections) {
        var factory = new SimpleRabbitListenerContainerFactory();
        factory.setConnectionFactory(connections);
        factory.setAdviceChain(RetryInterceptorBuilder.stateless()
                .maxRetries(RETRIES).backOffOptions(50, 2, 200).recoverer(new RejectAndDontRequeueRecoverer()).build());
        return factory;
    }

    @RabbitListener(queues = "shipments", containerFactory = "retrying")
    void onShipment(String shipment) {
        attempts.incrementAndGet();
        throw new IllegalStateException("no address for " + shipment);
    }

    @RabbitListener(queues = "shipments.dead")
    void onDead(Message message) {
        dead.add(message);
    }

    void check() throws InterruptedException {
        template.convertAndSend("shipments", "tea");
        Message message = dead.next();
        assertEquals("tea", new String(message.getBody(), UTF_8));
        assertEquals(1 + RETRIES, attempts.get());
        var death = message.getMessageProperties().getXDeathHeader().get(0);
        assertEquals("shipments", death.get("queue"));
        assertEquals("rejected", death.get("reason"));
        assertEquals(1L, death.get("count"));
    }
}
