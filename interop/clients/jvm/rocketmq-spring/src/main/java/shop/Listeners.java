package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.rocketmq.spring.annotation.ConsumeMode;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.stereotype.Component;

/** Annotated listeners: one with a tag, and an orderly one. */
@Component
class Listeners {
    public static class Order {
        public String item;

        static Order of(String item) {
            var order = new Order();
            order.item = item;
            return order;
        }
    }

    private static final Seen<Order> PAID = new Seen<>();
    private static final Seen<String> STEPS = new Seen<>();
    private final RocketMQTemplate template;

    Listeners(RocketMQTemplate template) {
        this.template = template;
    }

    @Component
    @RocketMQMessageListener(topic = "orders", selectorExpression = "paid", consumerGroup = "shipping")
    static class Shipping implements RocketMQListener<Order> {
        @Override
        public void onMessage(Order order) {
            PAID.add(order);
        }
    }

    @Component
    @RocketMQMessageListener(topic = "steps", consumeMode = ConsumeMode.ORDERLY, consumerGroup = "tracking")
    static class Tracking implements RocketMQListener<String> {
        @Override
        public void onMessage(String step) {
            STEPS.add(step);
        }
    }

    void check() throws InterruptedException {
        template.convertAndSend("orders:placed", Order.of("rice"));
        template.convertAndSend("orders:paid", Order.of("tea"));
        assertEquals("tea", PAID.next().item);

        long sent = System.currentTimeMillis();
        template.syncSendDelayTimeSeconds("orders:paid", Order.of("salt"), 2);
        assertEquals("salt", PAID.next().item);
        assertTrue(System.currentTimeMillis() - sent >= 1000, "a delayed message came early"); // RocketMQ rounds down to a second.

        for (int step = 0; step < 20; step++) {
            template.syncSendOrderly("steps", "step " + step, "order-1");
        }
        for (int step = 0; step < 20; step++) {
            assertEquals("step " + step, STEPS.next());
        }
    }
}
