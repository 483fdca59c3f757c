package gale.peers.flink.nexmark;

import java.util.Map;

/** The clock and the result of the job that is running. Its tasks are threads of this process. */
final class Run {
  private static volatile Run current;

  /** A moment: the events read by then, and the clock's and the process's time in nanoseconds. */
  private record Mark(long events, long wall, long cpu) {
    static Mark now(long events) {
      return new Mark(events, System.nanoTime(), ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos());
    }

    Map<String, Long> since(Mark start) {
      return Map.of("Events", events - start.events, "Wall", wall - start.wall, "CPU", cpu - start.cpu);
    }
  }

  final Request request;
  private long events;
  private long rows;
  private long hash;
  private Mark first;
  private Mark afterFifth;
  private Mark last;

  private Run(Request request) {
    this.request = request;
  }

  static Run begin(Request request) {
    current = new Run(request);
    return current;
  }

  static Run current() {
    return current;
  }

  /** Counts events that have been read. The first call starts the clock. */
  synchronized void read(int more) {
    events += more;
    if (first == null) {
      first = Mark.now(0);
    }
    if (afterFifth == null && events >= request.events() / 5) {
      afterFifth = Mark.now(events);
    }
  }

  /** Stops the clock. The last call counts. */
  synchronized void end() {
    last = Mark.now(request.events());
  }

  /** Takes a sink's subtask's share of the result. */
  synchronized void add(long moreRows, long moreHash) {
    rows += moreRows;
    hash += moreHash;
  }

  /** Returns what flinkAnswer is in Go. */
  synchronized Map<String, Object> answer() {
    if (request.warmUp()) {
      return Map.of();
    }
    return Map.of("Rows", rows, "Hash", hash, "Whole", last.since(first), "Later", last.since(afterFifth == null ? first : afterFifth));
  }
}
