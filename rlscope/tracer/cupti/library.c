/* Finds a libcupti and subscribes to it. Two copies in one process may clash, so the framework's comes first. */
#include "tracer.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

enum { MOST_ROOTS = 8 };

/* What the libraries that are already loaded give away. */
typedef struct {
    char cupti[PATH_MAX], runtime_directory[PATH_MAX];
    int runtime_major;
    char package_roots[MOST_ROOTS][PATH_MAX];
    int root_count;
} Clues;

Cupti cupti;
static ApiCallback *subscribing;

bool library_succeeded(const char *function, int result)
{
    if (result != ABI_SUCCESS)
        store_problem(PROBLEM_REFUSED, result, function);
    return result == ABI_SUCCESS;
}

static void note_package_root(Clues *clues, const char *path)
{
    const char *found = strstr(path, "-packages/"); /* site- or dist- */
    if (!found || clues->root_count == MOST_ROOTS)
        return;
    char *root = clues->package_roots[clues->root_count];
    snprintf(root, PATH_MAX, "%.*s-packages", (int)(found - path), path);
    for (int i = 0; i < clues->root_count; i++)
        if (strcmp(clues->package_roots[i], root) == 0)
            return;
    clues->root_count++;
}

/* Some wheels rename their copies, as in libcupti-1a2b3c4d.so.12. */
static bool is_library(const char *file, const char *name)
{
    size_t length = strlen(name);
    return strncmp(file, name, length) == 0 && (file[length] == '.' || file[length] == '-');
}

static int gather(struct dl_phdr_info *loaded, size_t size, void *result)
{
    (void)size;
    Clues *clues = result;
    const char *path = loaded->dlpi_name, *slash = strrchr(path, '/');
    if (!slash)
        return 0;
    if (is_library(slash + 1, "libcupti") && !clues->cupti[0])
        snprintf(clues->cupti, PATH_MAX, "%s", path);
    if (is_library(slash + 1, "libcudart") && !clues->runtime_directory[0]) {
        const char *version = strstr(slash, ".so.");
        clues->runtime_major = version ? atoi(version + strlen(".so.")) : 0;
        snprintf(clues->runtime_directory, PATH_MAX, "%.*s", (int)(slash - path), path);
    }
    note_package_root(clues, path);
    return 0;
}

static bool resolve_functions(void)
{
#define RESOLVE(name, ...)                                             \
    if (!(cupti.name = dlsym(cupti.handle, "cupti" #name))) {          \
        store_problem(PROBLEM_NO_LIBRARY, 0, dlerror());               \
        return false;                                                  \
    }
    ABI_FUNCTIONS(RESOLVE)
    return true;
}

static bool has_known_version(void)
{
    uint32_t *version = &mapped->header.cupti_version;
    if (!TRY(GetVersion, version))
        return false;
    if (*version >= ABI_OLDEST_VERSION && *version < ABI_FIRST_UNKNOWN_VERSION)
        return true;
    store_problem(PROBLEM_WRONG_VERSION, 0, "");
    return false;
}

/* True if the search is over. A copy that does not suit the driver lets it go on. */
static bool try_path(const char *path)
{
    cupti.handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!cupti.handle)
        return false;
    struct link_map *map;
    const char *found = dlinfo(cupti.handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : path;
    snprintf(mapped->header.library, sizeof mapped->header.library, "%s", found);
    if (!resolve_functions() || !has_known_version())
        return false;
    if (!TRY(Subscribe, &cupti.subscriber, subscribing, NULL))
        return mapped->header.cupti_result == ABI_ANOTHER_SUBSCRIBER;
    store_problem(PROBLEM_NONE, 0, "");
    return true;
}

static bool try_in(const char *directory, const char *below, int major)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%slibcupti.so.%d", directory, below, major);
    return length < (int)sizeof path && try_path(path);
}

static bool try_the_frameworks(const Clues *clues, int major)
{
    const char *runtime = clues->runtime_directory;
    if (runtime[0] && (try_in(runtime, "/", major) || try_in(runtime, "/../../cuda_cupti/lib/", major)))
        return true;
    for (int i = 0; i < clues->root_count; i++)
        if (try_in(clues->package_roots[i], major == 12 ? "/nvidia/cuda_cupti/lib/" : "/nvidia/cu13/lib/", major))
            return true;
    return false;
}

static bool try_the_systems(const Clues *clues, int major)
{
    (void)clues;
    const char *toolkit = getenv("CUDA_HOME");
    toolkit = toolkit && toolkit[0] ? toolkit : "/usr/local/cuda";
    return try_in("", "", major) || try_in(toolkit, "/extras/CUPTI/lib64/", major) || try_in(toolkit, "/lib64/", major);
}

static void search(const Clues *clues)
{
    store_problem(PROBLEM_NO_LIBRARY, 0, "none is in the program's packages, on the library path or under CUDA_HOME");
    int likelier = clues->runtime_major == 12 ? 12 : 13, other = likelier == 12 ? 13 : 12;
    (void)(try_the_frameworks(clues, likelier) || try_the_frameworks(clues, other) ||
           try_the_systems(clues, likelier) || try_the_systems(clues, other));
}

bool library_subscribe(ApiCallback *callback)
{
    static Clues clues;
    subscribing = callback;
    dl_iterate_phdr(gather, &clues);
    const char *chosen = getenv("RLSCOPE_LIBCUPTI");
    chosen = chosen && chosen[0] ? chosen : clues.cupti;
    if (!chosen[0])
        search(&clues);
    else if (!try_path(chosen) && !cupti.handle)
        store_problem(PROBLEM_NO_LIBRARY, 0, dlerror());
    return mapped->header.problem == PROBLEM_NONE;
}
