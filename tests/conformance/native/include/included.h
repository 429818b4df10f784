#define INCLUDED 40
