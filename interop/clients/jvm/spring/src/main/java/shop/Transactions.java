package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.config.SimpleRabbitListenerContainerFactory;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;

/** A transacted listener that publishes and then fails: only its second attempt may take effect. */
@Component
class Transactions {
    private final Seen<String> receipts = new Seen<>();
    private final RabbitTemplate template;
    private final RabbitListenerEndpointRegistry listeners;
    private final AmqpAdmin admin;

    Transactions(ConnectionFactory connections, RabbitListenerEndpointRegistry listeners, AmqpAdmin admin) {
        this.template = new RabbitTemplate(connections);
        this.template.setChannelTransacted(true);
        this.listeners = listeners;
        this.admin = admin;
    }

    @Bean
    static SimpleRabbitListenerContainerFactory transacted(ConnectionFactory connections) {
        var factory = new SimpleRabbitListenerContainerFactory();
        factory.setConnectionFactory(connections);
        factory.setChannelTransacted(true);
        return factory;
    }

    @RabbitListener(id = "cashier", queuesToDeclare = @Queue("payments"), containerFactory = "transacted")
    void onPayment(String payment, @Header(AmqpHeaders.REDELIVERED) boolean redelivered) {
        template.convertAndSend("receipts", payment + (redelivered ? ", second attempt" : ", first attempt"));
        if (!redelivered) {
            throw new IllegalStateException("the till is jammed");
        }
    }

    @RabbitListener(queuesToDeclare = @Queue("receipts"))
    void onReceipt(String receipt) {
        receipts.add(receipt);
    }

    void check() throws InterruptedException {
        template.convertAndSend("payments", "tea");
        assertEquals("tea, second attempt", receipts.next());
        listeners.getListenerContainer("cashier").stop(); // Returns to the queue whatever was not acknowledged.
        assertEquals(0, admin.getQueueInfo("payments").getMessageCount());
    }
}
