// A sample line program. It keeps one client, and runs one command for each line that you type.

using System;
using System.IO;
using System.Linq;
using System.Security.Cryptography.X509Certificates;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Inspkg;

internal static class Program
{
    private const string Usage = @"Start: LineSample [ADDRESS [TOKEN_FILE CERTIFICATE_FILE]]
Commands:
  status
  inspect PART IMAGE
  part PART VIEW=IMAGE VIEW=IMAGE ...
  changeover INSPECTION WHO ""WHY""
  rollback WHO ""WHY""
  timeout MILLISECONDS
An IMAGE is an image file. For a file with raw pixels, write FILE,WIDTH,HEIGHT,FORMAT,STRIDE.";

    private static async Task Main(string[] args)
    {
        Console.OutputEncoding = new UTF8Encoding(false);
        var input = Console.IsInputRedirected ? new StreamReader(Console.OpenStandardInput()) : Console.In;
        using (var station = Connect(args))
        {
            for (string line; (line = input.ReadLine()) != null;)
            {
                try
                {
                    Console.WriteLine(await Run(station, Words(line)));
                }
                catch (Exception error) when (
                    error is ArgumentException || error is FormatException || error is IOException
                    || error is IndexOutOfRangeException)
                {
                    Console.WriteLine($"{error.Message}\n{Usage}");
                }
            }
        }
    }

    private static StationClient Connect(string[] args) =>
        args.Length == 3
            ? new StationClient(args[0], File.ReadAllText(args[1]), new X509Certificate2(args[2]))
            : new StationClient(args.FirstOrDefault() ?? StationClient.DefaultAddress);

    private static async Task<string> Run(StationClient station, string[] words)
    {
        switch (words.FirstOrDefault())
        {
            case "inspect":
                return Describe(station.Inspect(FrameOf(words[2]), new Labels { Part = words[1] }));
            case "part":
                var views = words.Skip(2)
                    .Select(word => word.Split(new[] { '=' }, 2))
                    .ToDictionary(pair => pair[0], pair => FrameOf(pair[1]));
                return Describe(station.InspectPart(views, new Labels { Part = words[1] }));
            case "status":
                Status status = await station.GetStatusAsync();
                return $"{Describe(status)} installed={string.Join(",", status.Installed)} "
                    + $"rollback={status.RollbackTarget}";
            case "changeover":
                return Describe(await station.ChangeOverAsync(words[1], by: words[2], reason: words[3]));
            case "rollback":
                // In a real program, show seen.RollbackTarget to the operator first.
                Status seen = await station.GetStatusAsync();
                return Describe(await station.RollBackAsync(seen, by: words[1], reason: words[2]));
            case "timeout":
                station.InspectionTimeout = TimeSpan.FromMilliseconds(int.Parse(words[1]));
                return $"An inspection may take {words[1]} ms.";
            default:
                return Usage;
        }
    }

    private static string Describe(Result result)
    {
        // Only Ok passes a part. Never write `!= Decision.Ng`.
        string action = result.Decision == Decision.Ok ? "pass" : "eject";
        if (result.Decision == Decision.Error)
            return $"ERROR {action} busy={result.Busy} {result.Error}";
        var views = result.Views.Select(view => $"{view.Key}:{view.Value.Decision}");
        return $"{result.Decision.ToString().ToUpperInvariant()} {action} part={result.Part} "
            + $"package={result.Inspection}@{result.Version} score={result.Score:F6} "
            + $"findings={result.Findings.Count} views={string.Join(",", views)}";
    }

    private static string Describe(Readiness station) =>
        station.Ready ? $"READY {station.Inspection}@{station.Version}" : $"STOP {station.Why} {station.NextStep}";

    private static Frame FrameOf(string word)
    {
        string[] raw = word.Split(',');
        if (raw.Length != 5)
            return Frame.FromFile(word);
        return Frame.FromPixels(
            File.ReadAllBytes(raw[0]),
            width: int.Parse(raw[1]),
            height: int.Parse(raw[2]),
            pixels: (Pixels)Enum.Parse(typeof(Pixels), raw[3], ignoreCase: true),
            stride: int.Parse(raw[4]));
    }

    private static string[] Words(string line) =>
        Regex.Matches(line, "(\"[^\"]*\"|\\S)+").Cast<Match>().Select(word => word.Value.Replace("\"", "")).ToArray();
}
