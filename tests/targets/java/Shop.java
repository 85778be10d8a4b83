// Shop LIBRARY HOW: crashes in native.c, in the way that HOW names. Just before that, it prints
// each thread's stack as Java has it.
package shop;

import java.lang.reflect.Method;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;

public class Shop {
    static final int FAULT = -1, CALL_BACK = -2, SMASH = -3, DEOPTIMIZE = -4, DAMAGE = -5;
    static volatile int sink;

    // It does nothing, unless the order is one of those above.
    static native int submit(int order);

    static class Cart {
        int price(int order) {
            return submit(order) + 1;
        }

        int total(int order) {
            int sum = price(order);
            return sum * 2;
        }
    }

    static class Sale extends Cart {
        int price(int order) {
            return 0;
        }
    }

    static Cart cart = new Cart();

    static int préparer_价𝒳(int order) {
        IntUnaryOperator step = value -> cart.total(value);
        return step.applyAsInt(order) + 1;
    }

    static int checkOut(int order) {
        sink++;
        // The line table has a long form for a step of more than seven lines.
        //
        //
        //
        //
        //
        //
        //
        return préparer_价𝒳(order) + 1;
    }

    static int deep(int depth, int order) {
        return depth == 0 ? checkOut(order) : deep(depth - 1, order) + 1;
    }

    static void warmUp() {
        for (int i = 0; i < 30_000; i++) {
            deep(2, i);
        }
    }

    // native.c calls these three.
    static void calledBack() {
        checkOut(FAULT);
    }

    static void loadSubclass() throws Exception {
        Class.forName("shop.Shop$Sale");
    }

    static void printStacks() {
        print("current", new Throwable().getStackTrace(), 1);
        Thread.getAllStackTraces().forEach((thread, stack) -> {
            if (thread.getName().startsWith("clerk")) {
                print(thread.getName(), stack, 0);
            }
        });
    }

    static void print(String thread, StackTraceElement[] stack, int first) {
        for (int i = first; i < stack.length; i++) {
            System.err.println(String.join("\t", "frame", thread, stack[i].getClassName(),
                    stack[i].getMethodName(), stack[i].getFileName(),
                    String.valueOf(stack[i].getLineNumber())));
        }
    }

    static void startClerk(String name, Thread.State state, Runnable work) throws Exception {
        Thread clerk = new Thread(work, name);
        clerk.start();
        while (clerk.getState() != state) {
            Thread.sleep(1);
        }
    }

    static synchronized void withClerks() throws Exception {
        startClerk("clerk-blocked", Thread.State.BLOCKED, () -> {
            synchronized (Shop.class) {
                sink++;
            }
        });
        startClerk("clerk-parked", Thread.State.WAITING, () -> {
            try {
                new CountDownLatch(1).await();
            } catch (InterruptedException unexpected) {
                sink++;
            }
        });
        checkOut(FAULT);
    }

    static void inVirtualThread() throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) () -> checkOut(FAULT))).join();
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        switch (arguments[1]) {
        case "later":
            System.out.println("waiting");
            System.in.read();
            break;
        case "threads":
            withClerks();
            break;
        case "virtual":
            inVirtualThread();
            break;
        case "warm":
            warmUp();
            break;
        }
        deep(Integer.getInteger("depth", 2), Integer.getInteger("order", FAULT));
    }
}
