/* evbuffer's variadic entry points, which stable Rust cannot define. */
#include <stdarg.h>
#include <stdio.h>

struct evbuffer;

int eventide_buffer_format(struct evbuffer *buf, int (*format)(char *, size_t, void *), void *context);

struct text {
    const char *format;
    va_list arguments;
};

static int format_text(char *room, size_t size, void *context)
{
    struct text *text = context;
    va_list arguments;
    va_copy(arguments, text->arguments);
    int length = vsnprintf(room, size, text->format, arguments);
    va_end(arguments);
    return length;
}

int evbuffer_add_vprintf(struct evbuffer *buf, const char *fmt, va_list ap)
{
    struct text text = {.format = fmt};
    va_copy(text.arguments, ap);
    int length = eventide_buffer_format(buf, format_text, &text);
    va_end(text.arguments);
    return length;
}

int evbuffer_add_printf(struct evbuffer *buf, const char *fmt, ...)
{
    struct text text = {.format = fmt};
    va_start(text.arguments, fmt);
    int length = eventide_buffer_format(buf, format_text, &text);
    va_end(text.arguments);
    return length;
}
