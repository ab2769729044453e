package server;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Scanner;
import org.apache.rocketmq.auth.authentication.model.User;
import org.apache.rocketmq.auth.authorization.enums.Decision;
import org.apache.rocketmq.auth.authorization.model.Acl;
import org.apache.rocketmq.auth.authorization.model.Resource;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.common.action.Action;
import org.apache.rocketmq.namesrv.NamesrvStartup;

/** Runs RocketMQ on loopback, with its name server at NAMESRV_ADDR and its files in user.home. It takes steps as the clients do. */
public final class Main {
    private static final Path HOME = Path.of(System.getProperty("user.home"));

    /** Beyond the ports, these only turn on SQL92, check transactions sooner, and suit a small and busy machine. */
    private static final String SETTINGS = """
            brokerIP1=127.0.0.1
            brokerIP2=127.0.0.1
            enablePropertyFilter=true
            transactionCheckInterval=3000
            brokerFastFailureEnable=false
            mappedFileSizeCommitLog=67108864
            """;

    private static final String ACCESS_CONTROL = """
            authenticationEnabled=true
            authorizationEnabled=true
            authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider
            authorizationMetadataProvider=org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider
            """;

    private static BrokerController broker;

    public static void main(String[] args) throws Exception {
        var answers = System.out;
        System.setOut(System.err);
        System.setProperty("rocketmq.home.dir", HOME.toString());
        for (var input = new Scanner(System.in); input.hasNextLine(); answers.println("ok")) {
            String[] step = input.nextLine().split(" ");
            switch (step[0]) {
                case "start" -> start(SETTINGS);
                case "start-with-access-control" -> start(SETTINGS + ACCESS_CONTROL);
                case "add-key" -> addKey(step[1], step[2], List.of(step).subList(3, step.length));
                default -> throw new IllegalArgumentException("no step is called " + step[0]);
            }
        }
        System.exit(0);
    }

    private static void start(String settings) throws Exception {
        String nameServerPort = System.getenv("NAMESRV_ADDR").split(":")[1];
        NamesrvStartup.main0(configure("namesrv.conf", nameServerPort, ""));
        broker = BrokerStartup.start(BrokerStartup.createBrokerController(
                configure("broker.conf", freePort(), settings + "namesrvAddr=127.0.0.1:" + nameServerPort)));
    }

    private static void addKey(String key, String secret, List<String> resources) {
        User user = User.of(key, secret);
        broker.getAuthenticationMetadataManager().createUser(user).join();
        broker.getAuthorizationMetadataManager().createAcl(Acl.of(user, Resource.of(resources), List.of(Action.ALL), null, Decision.ALLOW)).join();
    }

    private static String[] configure(String file, String port, String settings) throws Exception {
        return new String[] {"-c", Files.writeString(HOME.resolve(file), "bindAddress=127.0.0.1\nlistenPort=" + port + "\n" + settings).toString()};
    }

    private static String freePort() throws Exception {
        try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return String.valueOf(socket.getLocalPort());
        }
    }
}
