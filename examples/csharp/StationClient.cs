// A client for `inspkg station serve`. Copy this file into your project. It needs no NuGet package.
//
// It works with .NET 8 or newer, and with .NET Framework 4.7.2 or newer. For .NET Framework, add
// references to System.Net.Http, System.Runtime.Serialization and System.Xml.
//
// Only the constructor throws exceptions, and no call is ever repeated. Any failure of an
// inspection is Decision.Error, with its cause in Error.

#if NETCOREAPP
#nullable disable
#endif

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Runtime.InteropServices;
using System.Runtime.Serialization;
using System.Runtime.Serialization.Json;
using System.Security.Cryptography.X509Certificates;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Inspkg
{
    /// <summary>Calls one station. Create it once, and keep it. Threads may share it.</summary>
    public sealed class StationClient : IDisposable
    {
        // The name "localhost" can be slow on Windows, because Windows tries IPv6 first.
        public const string DefaultAddress = "http://127.0.0.1:8750";

        private readonly HttpClient http;

        /// <param name="address">The address that the service prints when it starts.</param>
        /// <param name="token">The text in the service's token file, if it has one.</param>
        /// <param name="certificate">Trust only this certificate, and not the system's list.</param>
        public StationClient(
            string address = DefaultAddress, string token = null, X509Certificate2 certificate = null)
        {
            var uri = new Uri(address.TrimEnd('/') + "/");
            if (uri.Scheme != Uri.UriSchemeHttps && (!uri.IsLoopback || certificate != null))
                throw new ArgumentException("This address must start with https.", nameof(address));

            var handler = new HttpClientHandler { UseProxy = !uri.IsLoopback, AllowAutoRedirect = false };
            if (certificate != null)
            {
                byte[] trusted = certificate.RawData;
                handler.ServerCertificateCustomValidationCallback =
                    (request, shown, chain, errors) => shown != null && shown.RawData.SequenceEqual(trusted);
            }
            http = new HttpClient(handler) { BaseAddress = uri, Timeout = Timeout.InfiniteTimeSpan };
            if (token != null)
                http.DefaultRequestHeaders.Authorization = new AuthenticationHeaderValue("Bearer", token.Trim());

            // Each of these two would delay a request on .NET Framework.
            http.DefaultRequestHeaders.ExpectContinue = false;
#if !NETCOREAPP
            ServicePointManager.FindServicePoint(uri).UseNagleAlgorithm = false;
#endif
        }

        /// <summary>How long to wait for a decision. Set it to what your line allows.</summary>
        public TimeSpan InspectionTimeout { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>How long to wait for the status, or for a switch and its self-test.</summary>
        public TimeSpan StationTimeout { get; set; } = TimeSpan.FromSeconds(90);

        /// <summary>Inspects one image, and waits for the decision.</summary>
        public Result Inspect(Frame frame, Labels labels = null, string view = null) =>
            InspectAsync(frame, labels, view).GetAwaiter().GetResult();

        /// <summary>Inspects all views of one part with one package, and waits for the decision.</summary>
        public Result InspectPart(IReadOnlyDictionary<string, Frame> views, Labels labels = null) =>
            InspectPartAsync(views, labels).GetAwaiter().GetResult();

        /// <summary>Inspects one image.</summary>
        public Task<Result> InspectAsync(Frame frame, Labels labels = null, string view = null) =>
            CallAsync<Result>(InspectionTimeout, () =>
            {
                var query = new Query(labels).With("view", view);
                frame.Describe(query, prefix: "");
                return Post("v1/inspect" + query, frame.Read(), "application/octet-stream");
            });

        /// <summary>Inspects all views of one part with one package. Each key names a view.</summary>
        public Task<Result> InspectPartAsync(IReadOnlyDictionary<string, Frame> views, Labels labels = null) =>
            CallAsync<Result>(InspectionTimeout, () =>
            {
                var query = new Query(labels);
                foreach (var view in views)
                    view.Value.Describe(query, prefix: view.Key + ".");
                string boundary = Guid.NewGuid().ToString("N");
                return Post("v1/parts" + query, Form(views, boundary), "multipart/form-data; boundary=" + boundary);
            });

        /// <summary>Says whether the station is ready. A service that does not answer is not ready.</summary>
        public Task<Status> GetStatusAsync() =>
            CallAsync<Status>(StationTimeout, () => new HttpRequestMessage(HttpMethod.Get, "v1/status"));

        /// <summary>Starts an installed inspection, and waits for its self-test.</summary>
        public Task<Switched> ChangeOverAsync(string inspection, string by, string reason) =>
            SwitchAsync("v1/changeover", new Dictionary<string, string>
            {
                ["name"] = inspection, ["by"] = by, ["reason"] = reason,
            });

        /// <summary>
        /// Goes back from the package that <paramref name="seen"/> shows. If another package runs
        /// now, the service refuses. So a button that is pressed twice goes back only once.
        /// </summary>
        public Task<Switched> RollBackAsync(Status seen, string by, string reason)
        {
            // A damaged package is active, but it is not loaded.
            string running = seen?.Sha256 ?? (seen?.Active.Count == 1 ? seen.Active[0].Sha256 : null);
            if (running == null)
                return Task.FromResult(Failed<Switched>($"The status names no package to go back from. {seen?.Why}"));
            return SwitchAsync("v1/rollback", new Dictionary<string, string>
            {
                ["sha256"] = running, ["by"] = by, ["reason"] = reason,
            });
        }

        public void Dispose() => http.Dispose();

        private Task<Switched> SwitchAsync(string path, Dictionary<string, string> body) =>
            CallAsync<Switched>(StationTimeout, () => Post(path, Json.Write(body), "application/json"));

        private async Task<T> CallAsync<T>(TimeSpan timeout, Func<HttpRequestMessage> build)
            where T : Answer, new()
        {
            using (var deadline = new CancellationTokenSource())
            {
                try
                {
                    deadline.CancelAfter(timeout);
                    using (var request = build())
                    using (var response = await http.SendAsync(request, deadline.Token).ConfigureAwait(false))
                    {
                        byte[] body = await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false);
                        deadline.Token.ThrowIfCancellationRequested();
                        return Checked<T>(response.StatusCode, body);
                    }
                }
                catch (Exception) when (deadline.IsCancellationRequested)
                {
                    return Failed<T>($"The service did not answer within {(long)timeout.TotalMilliseconds} ms.");
                }
                catch (Exception error)
                {
                    return Failed<T>($"The call to {http.BaseAddress} has failed: {error.GetBaseException().Message}");
                }
            }
        }

        private static T Checked<T>(HttpStatusCode status, byte[] body) where T : Answer, new()
        {
            T answer = Json.ReadOrNull<T>(body);
            bool isValid = answer != null
                && (answer.Error != null || (status == HttpStatusCode.OK && answer.IsComplete));
            if (!isValid)
                return Failed<T>($"The answer is not one that the service gives. Its HTTP status is {(int)status}.");
            return answer;
        }

        private static T Failed<T>(string why) where T : Answer, new() => new T { Error = why };

        private static HttpRequestMessage Post(string path, byte[] body, string contentType)
        {
            var content = new ByteArrayContent(body);
            content.Headers.ContentType = MediaTypeHeaderValue.Parse(contentType);
            return new HttpRequestMessage(HttpMethod.Post, path) { Content = content };
        }

        // MultipartFormDataContent would change a name that is not ASCII.
        private static byte[] Form(IReadOnlyDictionary<string, Frame> views, string boundary)
        {
            var form = new MemoryStream();
            void Append(byte[] bytes) => form.Write(bytes, 0, bytes.Length);
            void AppendText(string text) => Append(Encoding.UTF8.GetBytes(text));

            foreach (var view in views)
            {
                if (view.Key.Any(c => c == '"' || c == '\\' || char.IsControl(c)))
                    throw new ArgumentException($"{view.Key} cannot be the name of a view.");
                AppendText($"--{boundary}\r\nContent-Disposition: form-data; name=\"{view.Key}\"\r\n\r\n");
                Append(view.Value.Read());
                AppendText("\r\n");
            }
            AppendText($"--{boundary}--\r\n");
            return form.ToArray();
        }
    }

    /// <summary>Pass a part only if its decision is Ok. A variable that was never set is Error.</summary>
    public enum Decision { Error = 0, Ok = 1, Ng = 2, Review = 3 }

    /// <summary>The channels of raw pixels, and their bits. 16 bits are little-endian.</summary>
    public enum Pixels { Mono8 = 1, Mono16, Rgb8, Rgb16, Bgr8, Bgr16, Rgba8, Bgra8 }

    /// <summary>What you know about a part. Each value is optional.</summary>
    public sealed class Labels
    {
        public string Part { get; set; }
        public string Lot { get; set; }

        /// <summary>The inspection that you expect. If another one runs, the decision is Error.</summary>
        public string Inspection { get; set; }
    }

    /// <summary>One image. Do not change its file or buffer until the call has ended.</summary>
    public sealed class Frame
    {
        internal readonly Func<byte[]> Read;
        private Pixels? pixels;
        private int width, height, stride;

        private Frame(Func<byte[]> read) => Read = read;

        /// <summary>A PNG, JPEG, BMP or TIFF file.</summary>
        public static Frame FromFile(string path) => new Frame(() => File.ReadAllBytes(path));

        /// <summary>The content of such a file.</summary>
        public static Frame FromFileBytes(byte[] content) => new Frame(() => content);

        /// <summary>Rows of pixels, from the top. If the rows are padded, give the bytes in one row.</summary>
        public static Frame FromPixels(byte[] rows, int width, int height, Pixels pixels, int stride = 0) =>
            new Frame(() => rows) { width = width, height = height, pixels = pixels, stride = stride };

        /// <summary>Rows of pixels in a camera's buffer, which has stride * height bytes.</summary>
        public static Frame FromPixels(IntPtr firstRow, int width, int height, Pixels pixels, int stride)
        {
            byte[] Copy()
            {
                if (stride <= 0 || height <= 0)
                    throw new ArgumentException("The stride and the height must be above 0.");
                var rows = new byte[checked(stride * height)];
                Marshal.Copy(firstRow, rows, 0, rows.Length);
                return rows;
            }
            return new Frame(Copy) { width = width, height = height, pixels = pixels, stride = stride };
        }

        internal void Describe(Query query, string prefix)
        {
            if (pixels == null)
                return;
            query.With(prefix + "pixels", pixels.ToString().ToLowerInvariant())
                .With(prefix + "width", width)
                .With(prefix + "height", height);
            if (stride != 0)
                query.With(prefix + "stride", stride);
        }
    }

    /// <summary>What all answers have.</summary>
    [DataContract]
    public abstract class Answer
    {
        /// <summary>Why the call has failed, or null.</summary>
        [DataMember(Name = "error")] public string Error { get; internal set; }

        /// <summary>What to do after a status or a switch has failed, or null.</summary>
        [DataMember(Name = "next_step")] public string NextStep { get; private set; }

        /// <summary>Inspection, Version and Sha256 name the package. They are null if none is loaded.</summary>
        [DataMember(Name = "inspection")] public string Inspection { get; private set; }
        [DataMember(Name = "version")] public int? Version { get; private set; }
        [DataMember(Name = "sha256")] public string Sha256 { get; private set; }

        internal abstract bool IsComplete { get; }
    }

    /// <summary>The decision for one image, or for one part with all its views.</summary>
    [DataContract]
    public sealed class Result : Answer
    {
        [DataMember(Name = "decision")] private string DecisionText { get; set; }
        [DataMember(Name = "boxes")] private Finding[] Boxes { get; set; }
        [DataMember(Name = "views")] private Dictionary<string, Result> ViewResults { get; set; }

        public Decision Decision =>
            Error != null ? Decision.Error
            : DecisionText == "OK" ? Decision.Ok
            : DecisionText == "NG" ? Decision.Ng
            : DecisionText == "REVIEW" ? Decision.Review
            : Decision.Error;

        /// <summary>The service had no time for the image. The decision is Error.</summary>
        [DataMember(Name = "busy")] public bool Busy { get; private set; }
        [DataMember(Name = "part")] public string Part { get; private set; }

        /// <summary>For a part, each of its Views has the score, the defect and the findings.</summary>
        [DataMember(Name = "score")] public double? Score { get; private set; }
        [DataMember(Name = "defect")] public string Defect { get; private set; }
        public IReadOnlyList<Finding> Findings => Boxes ?? new Finding[0];
        public IReadOnlyDictionary<string, Result> Views => ViewResults ?? new Dictionary<string, Result>();

        internal override bool IsComplete => Decision != Decision.Error && Sha256 != null;
    }

    /// <summary>One thing that the model has found. Its bounds are in the image's pixels.</summary>
    [DataContract]
    public sealed class Finding
    {
        [DataMember(Name = "class")] public string Defect { get; private set; }
        [DataMember(Name = "confidence")] public double Confidence { get; private set; }
        [DataMember(Name = "x1")] public double X1 { get; private set; }
        [DataMember(Name = "y1")] public double Y1 { get; private set; }
        [DataMember(Name = "x2")] public double X2 { get; private set; }
        [DataMember(Name = "y2")] public double Y2 { get; private set; }
    }

    /// <summary>Whether the station can inspect now.</summary>
    [DataContract]
    public abstract class Readiness : Answer
    {
        [DataMember(Name = "ready")] private bool? SaysReady { get; set; }
        [DataMember(Name = "why")] private string Cause { get; set; }
        [DataMember(Name = "active")] private Product[] Running { get; set; }

        public bool Ready => Error == null && SaysReady == true;

        /// <summary>Why the station is not ready, or null.</summary>
        public string Why => Error ?? Cause;

        /// <summary>All inspections that run at the station.</summary>
        public IReadOnlyList<Product> Active => Running ?? new Product[0];

        internal override bool IsComplete => SaysReady != null && Running != null;
    }

    /// <summary>The state of the station.</summary>
    [DataContract]
    public sealed class Status : Readiness
    {
        [DataMember(Name = "installed")] private Product[] Spares { get; set; }
        [DataMember(Name = "rollback")] private RollbackOffer Rollback { get; set; }

        [DataMember(Name = "site")] public string Site { get; private set; }

        /// <summary>What a changeover can start.</summary>
        public IReadOnlyList<Product> Installed => Spares ?? new Product[0];

        /// <summary>What a rollback would bring back, or null.</summary>
        public Product RollbackTarget => Rollback?.To;
    }

    /// <summary>
    /// The answer to a changeover or a rollback. Continue only if it is Ready. After a timeout or a
    /// lost connection, the station may still have switched, so read the status.
    /// </summary>
    [DataContract]
    public sealed class Switched : Readiness { }

    /// <summary>One version of one inspection at the station.</summary>
    [DataContract]
    public sealed class Product
    {
        [DataMember(Name = "inspection")] public string Inspection { get; private set; }
        [DataMember(Name = "version")] public int Version { get; private set; }
        [DataMember(Name = "sha256")] public string Sha256 { get; private set; }

        public override string ToString() => $"{Inspection}@{Version}";
    }

    [DataContract]
    internal sealed class RollbackOffer
    {
        [DataMember(Name = "to")] public Product To { get; private set; }
    }

    internal sealed class Query
    {
        private readonly List<string> pairs = new List<string>();

        public Query(Labels labels) =>
            With("part", labels?.Part).With("lot", labels?.Lot).With("inspection", labels?.Inspection);

        public Query With(string key, int value) => With(key, FormattableString.Invariant($"{value}"));

        public Query With(string key, string value)
        {
            if (value != null)
                pairs.Add(Uri.EscapeDataString(key) + "=" + Uri.EscapeDataString(value));
            return this;
        }

        public override string ToString() => "?" + string.Join("&", pairs);
    }

    // This is the only JSON library that is part of both .NET and .NET Framework.
    internal static class Json
    {
        public static byte[] Write<T>(T value)
        {
            var json = new MemoryStream();
            Serializer<T>().WriteObject(json, value);
            return json.ToArray();
        }

        public static T ReadOrNull<T>(byte[] json) where T : class
        {
            // The library accepts an object whose end is missing, but not if another value follows.
            byte[] array = Encoding.UTF8.GetBytes($"[{Encoding.UTF8.GetString(json)},null]");
            try
            {
                var values = (T[])Serializer<T[]>().ReadObject(new MemoryStream(array));
                return values.Length == 2 ? values[0] : null;
            }
            catch (SerializationException)
            {
                return null;
            }
        }

        private static DataContractJsonSerializer Serializer<T>() => new DataContractJsonSerializer(
            typeof(T), new DataContractJsonSerializerSettings { UseSimpleDictionaryFormat = true });
    }
}
