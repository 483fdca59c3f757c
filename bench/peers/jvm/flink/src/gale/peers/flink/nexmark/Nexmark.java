package gale.peers.flink.nexmark;

import gale.peers.common.Harness;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * Runs a job for each request on its input, and prints what the job took and made. The other side is
 * bench/nexmark/flink.go. Each argument is a KEY=VALUE for the planner.
 */
public final class Nexmark {
  private Nexmark() {}

  public static void main(String[] args) {
    PrintStream answers = System.out;
    System.setOut(System.err);
    ObjectMapper json = new ObjectMapper();
    try (BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
      for (String line = in.readLine(); line != null; line = in.readLine()) {
        Run run = Run.begin(Request.of(json.readTree(line)));
        Job.execute(run.request, List.of(args));
        System.gc(); // before the answer, so that it falls in no engine's time
        answers.println(json.writeValueAsString(run.answer()));
      }
    } catch (Throwable e) {
      Harness.fail(e);
    }
    Runtime.getRuntime().halt(0);
  }
}
