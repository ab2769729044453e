package shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/** Runs every flow, and exits with an error at the first that fails. */
@SpringBootApplication
public class Application {
    public static void main(String[] args) throws Exception {
        try (var context = SpringApplication.run(Application.class, args)) {
            context.getBean(Listeners.class).check();
            context.getBean(Transactions.class).check();
            context.getBean(Retries.class).check();
            context.getBean(Delays.class).check();
        }
    }
}
