"""What a request costs before any design has done anything with it."""


def empty(request):
    return "ok"
