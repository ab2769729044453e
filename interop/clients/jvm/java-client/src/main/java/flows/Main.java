package flows;

import java.util.Scanner;

/** Reads the name of a step from each line of input, runs it, and answers "ok" or "failed". */
public final class Main {
    public static void main(String[] args) {
        var input = new Scanner(System.in);
        while (input.hasNextLine()) {
            try {
                run(input.nextLine().split(" "));
                System.out.println("ok");
            } catch (Exception | AssertionError failure) {
                failure.printStackTrace();
                System.out.println("failed");
            }
        }
        System.exit(0);
    }

    private static void run(String[] step) throws Exception {
        switch (step[0]) {
            case "version" -> Basics.version(step[1]);
            case "wrong-password" -> Basics.wrongPassword();
            case "hello-world" -> Basics.helloWorld();
            case "round-robin" -> WorkQueues.roundRobin();
            case "hold-a-task" -> WorkQueues.holdATask();
            case "inherit-the-task" -> WorkQueues.inheritTheTask();
            case "fair-dispatch" -> WorkQueues.fairDispatch();
            case "publish-persistent" -> Durability.publishPersistent();
            case "find-persistent" -> Durability.findPersistent();
            case "redeclare" -> Durability.redeclare();
            case "fanout" -> Routing.fanout();
            case "direct" -> Routing.direct();
            case "topic" -> Routing.topic();
            case "headers" -> Routing.headers();
            case "single-confirms" -> Confirms.single();
            case "batched-confirms" -> Confirms.batched();
            case "asynchronous-confirms" -> Confirms.asynchronous();
            case "rpc" -> Rpc.callbackQueue();
            case "direct-reply-to" -> Rpc.directReplyTo();
            case "subscribe-through" -> Recovery.subscribeThrough(Integer.parseInt(step[1]));
            case "recover" -> Recovery.recover();
            default -> throw new IllegalArgumentException("no step is called " + step[0]);
        }
    }
}
