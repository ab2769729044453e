package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.springframework.amqp.core.ExchangeTypes;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.stereotype.Component;

/** Annotated listeners: on a named queue, on an anonymous one, and one that replies. */
@Component
class Listeners {
    private final Seen<String> placed = new Seen<>();
    private final Seen<String> audited = new Seen<>();
    private final RabbitTemplate template;

    Listeners(RabbitTemplate template) {
        this.template = template;
    }

    @RabbitListener(bindings = @QueueBinding(
            value = @Queue("placed"), exchange = @Exchange(name = "orders", type = ExchangeTypes.TOPIC), key = "order.placed"))
    void onPlaced(String order) {
        placed.add(order);
    }

    @RabbitListener(bindings = @QueueBinding(
            value = @Queue, exchange = @Exchange(name = "orders", type = ExchangeTypes.TOPIC), key = "order.*"))
    void onAny(String order) {
        audited.add(order);
    }

    @RabbitListener(queuesToDeclare = @Queue("quotes"))
    String quote(String item) {
        return item + " costs 3";
    }

    void check() throws InterruptedException {
        template.convertAndSend("orders", "order.cancelled", "rice");
        template.convertAndSend("orders", "order.placed", "tea");
        assertEquals("tea", placed.next());
        assertEquals("rice", audited.next());
        assertEquals("tea", audited.next());
        assertEquals("tea costs 3", template.convertSendAndReceive("quotes", "tea"));
    }
}
