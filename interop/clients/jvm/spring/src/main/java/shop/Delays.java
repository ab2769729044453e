package shop;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.springframework.amqp.core.Message;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.stereotype.Component;

/** A delayed exchange, where a message without a delay overtakes one with. */
@Component
class Delays {
    private static final long DELAY_MILLIS = 2_000;

    private final Seen<Message> reminders = new Seen<>();
    private final RabbitTemplate template;

    Delays(RabbitTemplate template) {
        this.template = template;
    }

    @RabbitListener(bindings = @QueueBinding(
            value = @Queue("reminders"), exchange = @Exchange(name = "later", delayed = "true"), key = "remind"))
    void onReminder(Message reminder) {
        reminders.add(reminder);
    }

    void check() throws InterruptedException {
        long sent = System.currentTimeMillis();
        template.convertAndSend("later", "remind", "delayed", message -> {
            message.getMessageProperties().setDelayLong(DELAY_MILLIS);
            return message;
        });
        template.convertAndSend("later", "remind", "prompt");
        assertEquals("prompt", new String(reminders.next().getBody(), UTF_8));
        Message delayed = reminders.next();
        long waited = System.currentTimeMillis() - sent;
        assertEquals("delayed", new String(delayed.getBody(), UTF_8));
        assertTrue(waited >= DELAY_MILLIS, "it came after " + waited + " ms");
        assertEquals(DELAY_MILLIS, delayed.getMessageProperties().getReceivedDelayLong());
    }
}
