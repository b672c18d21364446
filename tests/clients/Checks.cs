// Uses the parts of the client that the sample does not use, and prints each decision.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using Inspkg;

internal static class Checks
{
    private static void Main(string[] args)
    {
        var station = new StationClient(args[0]) { InspectionTimeout = TimeSpan.FromMinutes(1) };
        byte[] dark = Enumerable.Repeat((byte)10, 16 * 12).ToArray();
        byte[] bright = Enumerable.Repeat((byte)200, 16 * 12).ToArray();
        IntPtr buffer = GCHandle.Alloc(dark, GCHandleType.Pinned).AddrOfPinnedObject();
        Frame good = Frame.FromPixels(buffer, 16, 12, Pixels.Mono8, stride: 16);
        Frame bad = Frame.FromPixels(bright, 16, 12, Pixels.Mono8);

        Console.WriteLine($"unset {default(Decision)} {new Result().Decision} {new Status().Ready}");
        Show("buffer", station.Inspect(good, new Labels { Lot = "a+b&c=%41", Inspection = "cap" }));
        Show("other-inspection", station.Inspect(good, new Labels { Inspection = "lid" }));
        Show("no-frame", station.Inspect(null));
        Show("no-bytes", station.Inspect(Frame.FromFileBytes(null)));
        Show("no-buffer", station.Inspect(Frame.FromPixels(IntPtr.Zero, 16, 12, Pixels.Mono8, 16)));
        Show("bottom-up", station.Inspect(Frame.FromPixels(buffer, 16, 12, Pixels.Mono8, -16)));
        Show("no-format", station.Inspect(Frame.FromPixels(dark, 16, 12, default(Pixels))));
        Show("no-views", station.InspectPart(new Dictionary<string, Frame>()));
        Show("quote", station.InspectPart(new Dictionary<string, Frame> { ["a\"b"] = good }));

        var calls = Enumerable.Range(0, 8).Select(n => station.InspectAsync(n % 2 == 0 ? good : bad));
        Console.WriteLine("together " + string.Join(",", Task.WhenAll(calls).Result.Select(r => r.Decision)));

        Status seen = station.GetStatusAsync().Result;
        Switched first = station.RollBackAsync(seen, "Kim", "a test").Result;
        Switched second = station.RollBackAsync(seen, "Kim", "a test").Result;
        Console.WriteLine($"rollback-twice {first.Ready} {second.Ready} {second.Error.Contains("switched")}");

        station.Dispose();
        Show("disposed", station.Inspect(good));
    }

    private static void Show(string name, Result result) => Console.WriteLine($"{name} {result.Decision}");
}
