/* Gives core.tape its functions, each of which forwards to vstape.plugin.bridge.
 * Every script loads this library, so it touches Python only when a filter is called. */
#define _GNU_SOURCE
#include <VapourSynth4.h>
#include <stdio.h>

/* Finding Python's functions at run time lets one build serve every Python version. */
#ifdef _WIN32
#include <windows.h>
#define FIND(name) ((void *)GetProcAddress(GetModuleHandleA("python3.dll"), name))
#else
#include <dlfcn.h>
#define FIND(name) dlsym(RTLD_DEFAULT, name)
#endif
#define PYTHON(result, name, ...) ((result (*)(__VA_ARGS__))FIND(#name))

static const struct { const char *name, *arguments; } filters[] = {
#include "filters.inc"
};

static _Thread_local VSFunction *offered;

static void VS_CC receive(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    api->freeFunction(offered);
    offered = api->mapGetFunction(in, "func", 0, NULL);
}

/* Only VapourSynth's own Python module can wrap a callable, so the bridge passes one back through `receive`. */
static VSFunction *fetch(const char *name) {
    if (!FIND("Py_IsInitialized") || !PYTHON(int, Py_IsInitialized, void)())
        return NULL;
    int gil = PYTHON(int, PyGILState_Ensure, void)();
    void *bridge = PYTHON(void *, PyImport_ImportModule, const char *)("vstape.plugin.bridge");
    void *result = NULL;
    if (bridge)
        result = PYTHON(void *, PyObject_CallMethod, void *, const char *, const char *, ...)(bridge, "offer", "s", name);
    if (!result)
        PYTHON(void, PyErr_WriteUnraisable, void *)(NULL);
    PYTHON(void, Py_DecRef, void *)(result);
    PYTHON(void, Py_DecRef, void *)(bridge);
    PYTHON(void, PyGILState_Release, int)(gil);
    VSFunction *function = offered;
    offered = NULL;
    return function;
}

static void VS_CC forward(const VSMap *in, VSMap *out, void *name, VSCore *core, const VSAPI *api) {
    VSFunction *function = fetch(name);
    if (!function) {
        char message[200];
        snprintf(message, sizeof message, "%s: cannot import vstape; install it in the Python that runs this script", (char *)name);
        api->mapSetError(out, message);
        return;
    }
    VSMap *result = api->createMap();
    api->callFunction(function, in, result);
    if (api->mapGetError(result))
        api->mapSetError(out, api->mapGetError(result));
    else if (api->mapGetType(result, "val") == ptData)
        api->mapSetError(out, api->mapGetData(result, "val", 0, NULL));
    else
        api->mapConsumeNode(out, "clip", api->mapGetNode(result, "val", 0, NULL), maReplace);
    api->freeMap(result);
    api->freeFunction(function);
}

VS_EXTERNAL_API(void) VapourSynthPluginInit2(VSPlugin *plugin, const VSPLUGINAPI *api) {
    api->configPlugin("org.vstape.tape", "tape", "Videotape and film restoration", VS_MAKE_VERSION(0, 1),
                      VAPOURSYNTH_API_VERSION, 0, plugin);
    api->registerFunction("Bridge", "func:func;", "", receive, NULL, plugin);
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        api->registerFunction(filters[i].name, filters[i].arguments, "clip:vnode;", forward, (void *)filters[i].name, plugin);
}
