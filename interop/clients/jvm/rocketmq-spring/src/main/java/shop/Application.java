package shop;

import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** Runs every flow, and exits with an error at the first that fails. */
@SpringBootApplication
public class Application {
    public static void main(String[] args) {
        try {
            createTopics("orders", "steps", "payments");
            var context = SpringApplication.run(Application.class, args);
            context.getBean(Transactions.class).begin();
            context.getBean(Listeners.class).check();
            context.getBean(Transactions.class).check();
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    /** Listeners would otherwise find their topics only at their next refresh, 30 s later. */
    private static void createTopics(String... topics) throws Exception {
        var operator = new DefaultMQProducer("operators");
        operator.start();
        for (String topic : topics) {
            operator.createTopic("TBW102", topic, 4, null);
        }
        operator.shutdown();
    }
}
