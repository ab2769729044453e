package flows;

import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs mqadmin, with the files that it expects of an installation. */
public final class Admin {
    public static void main(String[] args) throws Exception {
        Path home = Path.of(System.getProperty("user.home"));
        Files.writeString(Files.createDirectories(home.resolve("conf")).resolve("logback_tools.xml"), "<configuration/>");
        System.setProperty("rocketmq.home.dir", home.toString());
        MQAdminStartup.main(args);
        System.exit(0);
    }
}
