package relay;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.zip.Deflater;
import jdk.test.whitebox.WhiteBox;

/**
 * Runs methods of one shape in turn, each at the address of the one before, under a thread name that
 * says which. They work in zlib, which nothing else runs. Each line of input is an order.
 */
public class Relay extends ClassLoader {
    static final WhiteBox VM = new WhiteBox();
    static final byte[] NOISE = new byte[1 << 20], PACKED = new byte[2 << 20];

    public static class Guest {
        public static void legN() { squeeze(); }
    }

    public static void leg0() { squeeze(); }
    public static void leg1() { squeeze(); }
    public static void leg2() { squeeze(); }

    public static void squeeze() {
        for (int i = 0; i < 4; i++) {
            Deflater deflater = new Deflater();
            deflater.setInput(NOISE);
            deflater.deflate(PACKED);
            deflater.end();
        }
    }

    static void run(Method leg) throws Exception {
        Thread.currentThread().setName(leg.getName());
        leg.invoke(null);
        Thread.currentThread().setName("between");
    }

    static void replaceCode(int leg) throws Exception {
        if (leg > 0) {
            VM.deoptimizeMethod0(Relay.class.getMethod("leg" + (leg - 1)), false);
            for (int i = 0; i < 4; i++) {
                if (Runtime.version().feature() < 20) VM.forceNMethodSweep();
                else System.gc();
            }
        }
        Method method = Relay.class.getMethod("leg" + leg);
        if (!VM.enqueueMethodForCompilation0(method, 1, -1)) throw new IllegalStateException();
        run(method);
    }

    static void replaceClass(int leg) throws Exception {
        System.gc();
        byte[] bytes = Relay.class.getResourceAsStream("Relay$Guest.class").readAllBytes();
        bytes = new String(bytes, StandardCharsets.ISO_8859_1).replace("legN", "leg" + leg)
                .getBytes(StandardCharsets.ISO_8859_1);
        run(new Relay().defineClass(null, bytes, 0, bytes.length).getMethod("leg" + leg));
    }

    static void obey() {
        try {
            BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
            run(Relay.class.getMethod("squeeze"));
            System.out.println("done");
            for (String order; (order = orders.readLine()) != null; System.out.println("done")) {
                for (int leg = 0; leg < 3; leg++) {
                    if (order.equals("code")) replaceCode(leg);
                    else if (order.equals("classes")) replaceClass(leg);
                    else for (int i = 0; i < 300000; i++) PACKED[i] += i;
                }
            }
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    public static void main(String[] arguments) {
        new Random(1).nextBytes(NOISE);
        new Thread(Relay::obey).start();
    }
}
