// See known.py.
package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

class Thing {}

class Late {}

public class Known {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static volatile long sum;

    static native void callBack();

    static void called() {}

    static void inner() throws Exception {
        new Thing();
        Thread.sleep(20);
    }

    static void middle() throws Exception {
        long end = CLOCK.getCurrentThreadCpuTime() + 30_000_000;
        while (CLOCK.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 50_000; i++)
                sum += i;
        inner(); inner(); inner();
    }

    static void outer() throws Exception {
        middle(); middle();
    }

    public static void main(String[] arguments) throws Exception {
        Thread thread = new Thread("helper");
        System.load(arguments[0]);
        Class.forName("java.lang.Shutdown");
        Class.forName("shop.Thing", false, Known.class.getClassLoader());
        System.out.println("ready");
        System.in.read();
        outer();
        Class.forName("shop.Late");
        thread.start();
        thread.join();
        callBack();
        System.gc();
        Runtime.getRuntime().halt(0);
    }
}
