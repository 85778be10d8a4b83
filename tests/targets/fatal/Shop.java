import java.util.ArrayList;

/** Ends in the way that its argument names. */
public class Shop {
    static class OutOfStock extends RuntimeException {
        OutOfStock(String message) {
            super(message);
        }
    }

    static void reserve(String item) {
        throw new OutOfStock("no " + item + " left"); // THROW
    }

    static void order() {
        reserve("tea"); // CALL
    }

    static void endless() {
        endless();
    }

    public static void main(String[] arguments) throws InterruptedException {
        switch (arguments[0]) {
        case "in-thread":
            Thread thread = new Thread(Shop::order);
            thread.start();
            thread.join();
            System.exit(1);
            break;
        case "memory":
            for (ArrayList<long[]> orders = new ArrayList<>();;)
                orders.add(new long[1 << 17]);
        case "endless":
            endless();
            break;
        default:
            order();
        }
    }
}
