package shop;

import java.nio.charset.StandardCharsets;

/**
 * Runs one short-lived class after another, all of one shape, so that each takes the addresses of
 * an earlier one. The thread is named after the class that it runs. Each line of input is answered
 * after the next class.
 */
public class Churn extends ClassLoader {
    static void runCopy(String original, String number) throws Exception {
        String name = "shop.G" + number.substring(1);
        byte[] bytes = original.replace("shop/Guest", name.replace('.', '/'))
                .replace("visit00000", "visit" + number).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new Churn().defineClass(name, bytes, 0, bytes.length);
        Thread.currentThread().setName("guest-" + number);
        ((Runnable) copy.getConstructor().newInstance()).run();
    }

    static void churn() {
        try {
            byte[] bytes = Churn.class.getResourceAsStream("Guest.class").readAllBytes();
            for (int i = 0; Work.goesOn(); i++) {
                runCopy(new String(bytes, StandardCharsets.ISO_8859_1), String.format("%05d", i));
                System.gc();
                if (System.in.available() > 0 && System.in.read() == '\n') {
                    System.out.println("round");
                }
            }
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static void main(String[] arguments) {
        new Thread(Churn::churn).start();
    }
}
