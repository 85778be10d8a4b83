// Makes HotSpot take its own harmless faults, from null checks. With an argument, then calls the
// native library of that path, which really crashes.
public class Churn {
    static volatile int sink;

    static native int record(long buffer);

    static int lengthOf(String text) {
        try {
            return text.length();
        } catch (NullPointerException expected) {
            return 0;
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (System.getProperty("wait") != null) {
            System.out.println("waiting");
            System.in.read();
        }
        Thread[] workers = new Thread[3];
        for (int i = 0; i < workers.length; i++) {
            workers[i] = new Thread(() -> {
                for (int round = 1; round < 3_000_000; round++) {
                    sink += lengthOf(round % 500_000 == 0 ? null : "v" + (round & 7));
                }
            }, "churn-" + i);
            workers[i].start();
        }
        for (Thread worker : workers) {
            worker.join();
        }
        if (arguments.length > 0) {
            System.load(arguments[0]);
            sink = record(0);
        }
        System.exit(3);
    }
}
