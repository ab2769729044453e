package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Set;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.annotation.RocketMQTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionListener;
import org.apache.rocketmq.spring.core.RocketMQLocalTransactionState;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Component;

/** Transactional messages: rolled back, committed, and committed by a check. */
@Component
class Transactions {
    private static final Seen<String> PAYMENTS = new Seen<>();
    private final RocketMQTemplate template;

    Transactions(RocketMQTemplate template) {
        this.template = template;
    }

    @RocketMQTransactionListener
    static class Ledger implements RocketMQLocalTransactionListener {
        @Override
        public RocketMQLocalTransactionState executeLocalTransaction(Message message, Object outcome) {
            return (RocketMQLocalTransactionState) outcome;
        }

        @Override
        public RocketMQLocalTransactionState checkLocalTransaction(Message message) {
            return RocketMQLocalTransactionState.COMMIT;
        }
    }

    @Component
    @RocketMQMessageListener(topic = "payments", consumerGroup = "accounts")
    static class Accounts implements RocketMQListener<String> {
        @Override
        public void onMessage(String payment) {
            PAYMENTS.add(payment);
        }
    }

    void begin() {
        send(RocketMQLocalTransactionState.ROLLBACK);
        send(RocketMQLocalTransactionState.COMMIT);
        send(RocketMQLocalTransactionState.UNKNOWN);
    }

    void check() throws InterruptedException {
        assertEquals(Set.of("COMMIT", "UNKNOWN"), Set.of(PAYMENTS.next(), PAYMENTS.next()));
    }

    private void send(RocketMQLocalTransactionState outcome) {
        template.sendMessageInTransaction("payments", MessageBuilder.withPayload(outcome.name()).build(), outcome);
    }
}
