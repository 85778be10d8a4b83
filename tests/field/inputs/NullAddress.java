import sun.misc.Unsafe;

public class NullAddress {
    static long palette;

    public static void main(String[] args) throws Exception {
        var field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        System.out.println(((Unsafe) field.get(null)).getByte(palette + 12));
    }
}
