/* Screen a binary PPM photograph with onnxruntime's C API. docs/mobile.md says how to build it.
   ./screen graphs/locate.onnx graphs/screen.onnx LEAST_SIDE PHOTOGRAPH.ppm    (LEAST_SIDE is in portable.json) */
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>

#define FAIL(why) (fprintf(stderr, "%s\n", why), exit(1))
#define ORT(call) { OrtStatus *status = ort->call; if (status) FAIL(ort->GetErrorMessage(status)); }
static const OrtApi *ort;
static OrtEnv *env;
static unsigned char *photograph;
static int width, height, longer;

/* Draw a square of the photograph, black beyond its edges, and return one output of a graph. */
static void *run(const char *path, const float square[3], int least_side, const char *output) {
    OrtSession *session; OrtTypeInfo *type; const OrtTensorTypeAndShapeInfo *info; OrtAllocator *allocator;
    OrtValue *input, *result = NULL; int64_t shape[4]; unsigned char *picture; void *values;
    ORT(CreateSession(env, path, NULL, &session)) ORT(SessionGetInputTypeInfo(session, 0, &type))
    ORT(CastTypeInfoToTensorInfo(type, &info)) ORT(GetDimensions(info, shape, 4))
    ORT(GetAllocatorWithDefaultOptions(&allocator))
    ORT(CreateTensorAsOrtValue(allocator, shape, 4, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, &input))
    ORT(GetTensorMutableData(input, (void **)&picture))
    double size = shape[1], side = fmax(round(square[2] * longer), least_side), step = side / size;
    double left = round(square[0] * longer - (longer - width + side) / 2);
    double top = round(square[1] * longer - (longer - height + side) / 2);
    for (int i = 0; i < size * size * 3; i++) { /* each byte is the mean of the area that it covers */
        double x0 = left + i / 3 % shape[1] * step, y0 = top + i / 3 / shape[1] * step, sum = 0;
        for (int y = fmax(y0, 0); y < fmin(y0 + step, height); y++)
            for (int x = fmax(x0, 0); x < fmin(x0 + step, width); x++)
                sum += photograph[((size_t)y * width + x) * 3 + i % 3] * (fmin(x + 1, x0 + step) - fmax(x, x0)) *
                       (fmin(y + 1, y0 + step) - fmax(y, y0));
        picture[i] = round(sum / (step * step));
    }
    ORT(Run(session, NULL, (const char *[]){"picture"}, (const OrtValue **)&input, 1, &output, 1, &result))
    ORT(GetTensorMutableData(result, &values))
    return values; /* An app would keep its sessions, and release each value. */
}

int main(int count, char **arguments) {
    FILE *file = count == 5 && atoi(arguments[3]) > 0 ? fopen(arguments[4], "rb") : NULL;
    if (!file || fscanf(file, "P6 %5d %5d 255%*c", &width, &height) != 2 || width < 1 || height < 1)
        FAIL("Usage: screen locate.onnx screen.onnx LEAST_SIDE PHOTOGRAPH.ppm");
    size_t pixels = (size_t)width * height;
    if (!(photograph = malloc(3 * pixels)) || fread(photograph, 3, pixels, file) != pixels)
        FAIL("The photograph is cut short.");
    longer = width > height ? width : height;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    ORT(CreateEnv(ORT_LOGGING_LEVEL_ERROR, "screen", &env)) ORT(DisableTelemetryEvents(env))
    float *square = run(arguments[1], (float[]){0.5, 0.5, 1}, 1, "square");
    int32_t *decision = run(arguments[2], square, atoi(arguments[3]), "decision");
    puts((const char *[]){"retake", "no_referral", "refer"}[*decision]);
    puts("Research software, not a certified medical device.");
}
