#pragma once

// Marks what libmylib exports. Names in a `detail` namespace are exported for our own templates
// only.
#if defined(__GNUC__)
#define MYLIB_API __attribute__((visibility("default")))
#else
#define MYLIB_API
#endif
