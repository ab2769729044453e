package flows;

import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.HashMap;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.rocketmq.common.MQVersion;

/**
 * Reads a step from each line of input, and answers "ok" or "failed". Flows mostly wait,
 * so "begin NAME" starts one in the background, and "finish NAME" waits for its result.
 */
public final class Main {
    private interface Script {
        void run(Flow flow) throws Exception;
    }

    private static final Map<String, Script> SCRIPTS = Map.ofEntries(
            entry("warm-up", Main::warmUp),
            entry("first-send", Sends::first),
            entry("asynchronous", Sends::asynchronous),
            entry("one-way", Sends::oneWay),
            entry("batches", Sends::batches),
            entry("compression", Sends::compression),
            entry("chosen-queue", Sends::chosenQueue),
            entry("groups", Groups::groups),
            entry("rebalance", Groups::rebalance),
            entry("broadcast", Groups::broadcast),
            entry("consumer-first", Groups::consumerFirst),
            entry("orderly", Orderly::handOver),
            entry("orderly-retries", Orderly::retries),
            entry("lite-pull", Pulls::subscribe),
            entry("seek", Pulls::seek),
            entry("delay-levels", Delays::levels),
            entry("timers", Delays::timers),
            entry("send-every-level", Delays::sendEveryLevel),
            entry("tags", Filters::tags),
            entry("sql", Filters::sql),
            entry("transactions", Transactions::outcomes),
            entry("check-elsewhere", Transactions::checkElsewhere),
            entry("repeated-commit", Transactions::repeatedCommit),
            entry("retry-schedule", Retries::schedule),
            entry("dead-letters", Retries::deadLetters),
            entry("request-reply", Requests::reply),
            entry("look-up", Requests::lookUp),
            entry("unsupported", Requests::unsupported),
            entry("access-keys", Access::keys),
            entry("to-others", Others::send),
            entry("from-others", Others::receive),
            entry("load", Failover::load),
            entry("await-load", Failover::awaitLoad),
            entry("end-load", Failover::endLoad));

    private static final ExecutorService THREADS = Executors.newCachedThreadPool();
    private static final Map<String, Future<?>> BEGUN = new HashMap<>();

    public static void main(String[] args) {
        var answers = System.out;
        System.setOut(System.err);
        for (var input = new Scanner(System.in); input.hasNextLine(); ) {
            String step = input.nextLine();
            try {
                run(step.split(" "));
                answers.println("ok");
            } catch (Exception | AssertionError failure) {
                System.err.print(step + ": ");
                failure.printStackTrace();
                answers.println("failed");
            }
        }
        System.exit(0);
    }

    private static void run(String[] step) throws Exception {
        switch (step[0]) {
            case "version" -> assertEquals("V" + step[1].replace('.', '_'), MQVersion.getVersionDesc(MQVersion.CURRENT_VERSION));
            case "begin" -> BEGUN.put(step[1], begin(step[1]));
            case "finish" -> BEGUN.remove(step[1]).get();
            default -> begin(step[0]).get();
        }
    }

    /** Loads the client's classes. On a busy machine that outlasts its timeouts, and more so when many flows do it at once. */
    private static void warmUp(Flow flow) throws Exception {
        Flow.eventually(() -> flow.send(flow.message("warm")));
        flow.queues(flow.topic);
        flow.inbox().expect("warm");
    }

    private static Future<?> begin(String name) {
        return THREADS.submit(() -> {
            try (var flow = new Flow(name)) {
                SCRIPTS.get(name).run(flow);
            }
            return null;
        });
    }
}
