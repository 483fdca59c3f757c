package gale.peers.common;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;
import java.util.function.BooleanSupplier;

/** The engine's side of the conversation with the harness, which child.go describes. */
public final class Harness {
  private static final PrintStream OUT =
      new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);

  private Harness() {}

  /** Runs a job, which returns its result after {@link #awaitStop}, and ends the process. */
  public static void run(Callable<Digest> job) {
    System.setOut(System.err);
    try {
      Digest result = job.call();
      OUT.println("positions " + Positions.text());
      result.print(OUT);
      OUT.println("done");
    } catch (Throwable e) {
      fail(e);
    }
    // An orderly shutdown takes seconds, and nothing that it does is measured.
    Runtime.getRuntime().halt(0);
  }

  /** Ends the process, from any thread. */
  public static void fail(Throwable cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  /** Says that the job is running, waits until the harness has seen enough, and closes the input. */
  public static void awaitStop() throws IOException {
    OUT.println("ready");
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = in.readLine(); !"stop".equals(line); line = in.readLine()) {
      if (line == null) {
        throw new IOException("the harness has gone");
      }
    }
    Positions.close();
  }

  /** Reports that the effects of so many records, in all, have just been committed. */
  public static void committed(long records) {
    OUT.println("commit " + records);
  }

  /** Waits for a condition. The harness bounds the time. */
  public static void await(BooleanSupplier condition) throws InterruptedException {
    do {
      Thread.sleep(100);
    } while (!condition.getAsBoolean());
  }
}
