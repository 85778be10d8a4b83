public class ClosedModule {
    public static void main(String[] args) throws Exception {
        for (var field : Throwable.class.getDeclaredFields())
            field.setAccessible(true);
    }
}
