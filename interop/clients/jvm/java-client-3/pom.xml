<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>ferry.interop</groupId>
    <artifactId>clients</artifactId>
    <version>0</version>
  </parent>
  <artifactId>java-client-3</artifactId>

  <dependencies>
    <dependency>
      <groupId>com.rabbitmq</groupId>
      <artifactId>amqp-client</artifactId>
      <version>3.6.6</version>
    </dependency>
  </dependencies>
</project>
